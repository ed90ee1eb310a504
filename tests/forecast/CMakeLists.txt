berth_tests(forecast_tests unit berth_forecast)
