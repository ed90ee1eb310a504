berth_library(berth_arch berth_model)
