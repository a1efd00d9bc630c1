sim_server 8000 --ttft-ms 40 --tpot-ms 10 --slots 4
