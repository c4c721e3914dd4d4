# The embedding model, fetched the way that users fetch it.
[[ -e $TOOLS/semantic/model/tokenizer.json ]] || {
    scratch=$(mktemp -d)
    HOME=$scratch .venv/bin/python -c 'import sys, pathlib, mmwd.memory.index.semantic.model as model
model.install_model(pathlib.Path(sys.argv[1]), None)' "$TOOLS/semantic/model"
    rm -rf "$scratch"
}
export MMWD_TEST_MODEL=$TOOLS/semantic/model
