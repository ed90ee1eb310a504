berth_library(berth_kube berth_model berth_net)
