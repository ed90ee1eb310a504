berth_library(berth_control berth_admission berth_github berth_kube berth_manifest prometheus-cpp::core)
