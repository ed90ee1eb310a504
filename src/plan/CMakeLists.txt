berth_library(berth_plan berth_model)
