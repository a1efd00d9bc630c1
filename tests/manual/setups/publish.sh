# A project with one measured report, and a local repository in the place of GitHub.
benchproof init >/dev/null
mv specs/example.yml specs/slots.yml
benchproof run slots --set workloads.random.concurrency=8 >/dev/null 2>&1
git init --quiet --bare ~/origin.git
git config --global url."$HOME/origin.git".insteadOf https://git.example/team/reports.git
