"""One function a page: it takes a visit, and gives the response."""
