# A server's repository, whose branch takes three times as long for each token.
git init --quiet --initial-branch main
echo 'exec python -m benchproof.sim_server --port "$1" --ttft-ms 20 --tpot-ms 5' > serve.sh
git add serve.sh
git commit --quiet --message "Serve"
git switch --quiet --create new-sampler
sed -i 's/tpot-ms 5/tpot-ms 15/' serve.sh
git commit --quiet --all --message "Sample in a new way"
git switch --quiet main
