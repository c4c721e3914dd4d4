# The browser that the page's tests drive, and a font for it.
debian_packages chromium fonts-dejavu-core
