#include "proto/json.h"
#include "proto/requests.h"
#include "proto/text.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static hx_message read_back(hx_writer *writer) {
    hx_message message;
    assert_true(hx_writer_finish(writer));
    assert_null(hx_message_decode(&message, writer->data, writer->size, HX_REQUEST_VALUES));
    return message;
}

static void values_come_back_as_written(void **state) {
    (void)state;
    const double array[] = {1.5, -INFINITY};
    hx_writer writer;
    hx_writer_init(&writer);
    hx_put_int(&writer, "least", INT64_MIN);
    hx_put_real(&writer, "real", 0.1);
    hx_put_text(&writer, "nothing", NULL);
    hx_put_bin(&writer, "array", array, sizeof array);
    hx_begin_map(&writer, "inner");
    hx_begin_list(&writer, "list");
    hx_put_text(&writer, NULL, "λ");
    hx_put_bool(&writer, NULL, true);

    hx_message message = read_back(&writer);
    const hx_value *list = hx_find(hx_find(&message.root, "inner"), "list");
    double copy[2];
    assert_true(hx_as_int(hx_find(&message.root, "least"), 0) == INT64_MIN);
    assert_true(hx_as_real(hx_find(&message.root, "real"), 0) == 0.1);
    assert_int_equal(hx_as_int(hx_find(&message.root, "real"), 7), 7);
    assert_null(hx_find(hx_find(&message.root, "nothing"), "deeper"));
    assert_false(hx_copy_array(hx_find(&message.root, "array"), copy, sizeof(double)));
    assert_true(hx_copy_array(hx_find(&message.root, "array"), copy, sizeof copy));
    assert_memory_equal(copy, array, sizeof array);
    assert_true(hx_list_has_text(list, "λ"));
    assert_true(hx_as_bool(hx_list_item(list, 1), false));
    assert_null(hx_list_item(list, 2));
    hx_message_close(&message);
    hx_writer_close(&writer);
}

/* Every form of value, in an array of them, inside a map. */
static void every_encoding_is_measured_right(void **state) {
    (void)state;
    static const char bytes[] = "\x81\xa1k\xdc\x00\x1e"
                                "\x00\xff\xc0\xc2\xc3\xc4\x01x\xc5\x00\x01x\xc6\x00\x00\x00\x01x"
                                "\xc7\x01tx\xc8\x00\x01tx\xc9\x00\x00\x00\x01tx\xca....\xcb........"
                                "\xcc.\xcd..\xce....\xcf........\xd0.\xd1..\xd2....\xd3........"
                                "\xd4t.\xd5t..\xd6t....\xd7t........\xd8t................"
                                "\xd9\x01x\xda\x00\x01x\xdb\x00\x00\x00\x01x"
                                "\xdd\x00\x00\x00\x03\x90\xde\x00\x01\x01\x02\xdf\x00\x00\x00\x00";
    hx_message message;
    assert_null(hx_message_decode(&message, bytes, sizeof bytes - 1, 100));
    assert_int_equal(hx_list_size(hx_find(&message.root, "k")), 30);
    hx_message_close(&message);
    for (size_t size = 0; size < sizeof bytes - 1; size++)
        assert_string_equal(hx_message_decode(&message, bytes, size, 100), "it is cut short");
    assert_string_equal(hx_message_decode(&message, bytes, sizeof bytes, 100), "bytes follow its first value");
    assert_non_null(strstr(hx_message_decode(&message, bytes, sizeof bytes - 1, 30), "too many values"));
}

static void text_is_always_utf8(void **state) {
    (void)state;
    static const char *const invalid[] = {
        "\x80", "\xc0\x80", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80", "\xce"};
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++)
        assert_int_equal(hx_utf8_span(invalid[i], strlen(invalid[i])), 0);
    const char valid[] = "a\xce\xbb\xe2\x82\xac\xf4\x8f\xbf\xbf";
    assert_int_equal(hx_utf8_span(valid, strlen(valid)), strlen(valid));

    hx_writer writer;
    hx_reply_error(&writer, 3, "bad_input", "cut in \xce\xbb\xce", NULL, -1);
    hx_message message = read_back(&writer);
    assert_true(hx_text_equals(hx_find(hx_find(&message.root, "error"), "message"), "cut in λ?"));
    hx_message_close(&message);
    hx_writer_close(&writer);
}

static void too_deep_a_writer_fails(void **state) {
    (void)state;
    hx_writer writer;
    hx_writer_init(&writer);
    for (int i = 0; i < HX_MAX_DEPTH; i++)
        hx_begin_map(&writer, "more");
    assert_false(hx_writer_finish(&writer));
    hx_writer_close(&writer);
}

static void json_makes_the_round_trip(void **state) {
    (void)state;
    json_t *json = json_loads("{\"a\": [1, -2, 0.1, null, true, \"\"], \"\": {\"b\": {}}}", 0, NULL);
    hx_writer writer;
    hx_writer_init(&writer);
    hx_put_json_members(&writer, json);
    hx_put_real(&writer, "overflow", INFINITY);
    hx_message message = read_back(&writer);
    json_t *again = hx_json_from_value(&message.root);
    json_object_set_new(json, "overflow", json_null());
    assert_true(json_equal(json, again));
    json_decref(json);
    json_decref(again);
    hx_message_close(&message);
    hx_writer_close(&writer);
}

/* "" if it is accepted. */
static const char *problem_with(const char *request) {
    static char problem[512];
    json_t *json = json_loads(request, 0, NULL);
    hx_writer writer;
    hx_writer_init(&writer);
    hx_put_json_members(&writer, json);
    hx_message message = read_back(&writer);
    hx_op op = HX_OP_COUNT;
    hx_request_fault fault;
    problem[0] = '\0';
    if (!hx_request_check(&message.root, &op, &fault))
        snprintf(problem, sizeof problem, "%.64s%s%.400s", fault.field ? fault.field : "", fault.field ? ": " : "",
                 fault.problem);
    json_decref(json);
    hx_message_close(&message);
    hx_writer_close(&writer);
    return problem;
}

static void requests_are_checked_against_the_table(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{\"op\":\"submit\",\"system\":\"x\",\"time\":1,\"seed\":null,\"frame\":{\"upload\":4},\"set\":{\"k\":1}}",
         ""},
        {"{\"op\":\"submit\",\"system\":\"x\",\"time\":null}", "time: missing, and submit needs it"},
        {"{\"op\":\"step\",\"replicas\":[1,-1]}", "replicas: must be a list of integers, none negative"},
        {"{\"op\":\"submit\",\"set\":{\"k\":\"1\"}}", "set: must be a map from names to finite numbers"},
        {"{\"op\":\"submit\",\"name\":\"a\\nb\"}",
         "name: must be a UTF-8 str of under 256 bytes, without control characters, bidirectional ones included"},
        {"{\"op\":\"submit\",\"frame\":{\"path\":1}}", "frame: must be a str, a bin or {\"upload\": id}"},
        {"{\"op\":\"hello\",\"id\":-1}", "id: must be an integer from 0 to 2^63 - 1"},
        {"{\"op\":\"extend\",\"ps\":1}", "extend has no field 'ps'; it takes id, job, time"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(problem_with(cases[i][0]), cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_come_back_as_written), cmocka_unit_test(every_encoding_is_measured_right),
        cmocka_unit_test(text_is_always_utf8),         cmocka_unit_test(too_deep_a_writer_fails),
        cmocka_unit_test(json_makes_the_round_trip),   cmocka_unit_test(requests_are_checked_against_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
