# The previous major of the official SDK, as a server for the bridge. It cannot share a venv with the current one.
[[ -e $TOOLS/mcp1/installed ]] || {
    uv venv -q --allow-existing --python python3 "$TOOLS/mcp1"
    uv pip install -q --compile-bytecode --python "$TOOLS/mcp1" 'mcp==1.30.*'
    touch "$TOOLS/mcp1/installed"
}
export MMWD_TEST_MCP1_PYTHON=$TOOLS/mcp1/bin/python
