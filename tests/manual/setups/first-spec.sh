sim_server 8000 --ttft-ms 20 --tpot-ms 3
