tegula_test(streamit tegula_stream)
