berth_program(berth-sandbox berth_sandbox_node CLI11::CLI11)
