hx_unit_test(proto_codec SOURCES test_codec.c LIBRARIES hx_proto_json)
