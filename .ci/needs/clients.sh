# The real coding clients, and what the test rigs run them and systemd with.
debian_packages iproute2 util-linux systemd openssl git
command -v npm >/dev/null || debian_packages nodejs npm
[[ -e $TOOLS/clients/installed ]] || {
    npm install --silent --prefix "$TOOLS/clients" @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 \
        @google/gemini-cli@0.72.0 opencode-ai@1.19.5
    touch "$TOOLS/clients/installed"
}
export CLIENTS_BIN=$TOOLS/clients/node_modules/.bin
