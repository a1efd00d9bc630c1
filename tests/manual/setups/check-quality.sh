# What the page reads in a clone of this repository.
mkdir specs runs
cp "$REPO/specs/llama-cpp-quants.yml" specs/
cp -r "$REPO/runs/llama-cpp-quants" runs/
