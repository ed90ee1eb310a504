berth_benchmark(berth_net OpenSSL::SSL)
