berth_library(berth_model berth_base)
