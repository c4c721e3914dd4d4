# MCP's own conformance suite, which needs Node 22, and mcp-remote as a client of the hub.
[[ -e $TOOLS/conformance/installed ]] || {
    micromamba create -q -y -p "$TOOLS/conformance/node" -c conda-forge nodejs=22 >/dev/null
    PATH="$TOOLS/conformance/node/bin:$PATH" npm install --silent --prefix "$TOOLS/conformance" \
        @modelcontextprotocol/conformance@0.2.0-alpha.12 mcp-remote@0.18.3
    touch "$TOOLS/conformance/installed"
}
export MMWD_TEST_CONFORMANCE=$TOOLS/conformance
