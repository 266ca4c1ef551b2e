/* The parts of worker/http that need no socket. */
#include "worker/http/headers.h"
#include "worker/http/policy.h"
#include "worker/http/proxy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static IpAddress address_of(const char *text) {
    IpAddress address;
    assert_true(ip_parse(str_of(text), &address));
    return address;
}

static HttpUrl url_of(const char *text, const HttpUrl *base, Arena *arena) {
    HttpUrl url;
    Error err;
    assert_int_equal(http_url_parse(str_of(text), base, arena, &url, &err), 0);
    return url;
}

static void private_ranges_end_where_they_should(void **state) {
    (void)state;
    static const char *const private[] = {
        "0.0.0.0",     "10.255.255.255", "100.64.0.0",  "127.9.9.9",       "169.254.0.1",
        "172.16.0.0",  "172.31.255.255", "192.168.0.1", "255.255.255.255", "::",
        "::1",         "fd00::1",        "fe80::1",     "::ffff:10.0.0.1", "64:ff9b::7f00:1",
        "2002:a00:1::"};
    static const char *const public[] = {
        "9.255.255.255", "11.0.0.0",    "100.128.0.0",      "172.15.255.255",    "172.32.0.0",
        "192.169.0.0",   "2001:db8::1", "::ffff:192.0.2.1", "64:ff9b::c000:201", "2002:c000:201::"};
    for (size_t i = 0; i < COUNT_OF(private); i++) {
        const IpAddress address = address_of(private[i]);
        assert_true(ip_is_private(&address));
    }
    for (size_t i = 0; i < COUNT_OF(public); i++) {
        const IpAddress address = address_of(public[i]);
        assert_false(ip_is_private(&address));
    }
}

static void a_policy_admits_its_hosts_and_ranges_alone(void **state) {
    (void)state;
    CLEANUP(http_policy_free) HttpPolicy policy = {0};
    Error err;
    const Str json = STR("{\"hosts\": [\"Wiki.lan:8080\", \"[fd00::1]:80\", \"fd00::2\"],"
                         " \"allow_private\": [\"10.1.0.0/17\", \"10.0.0.0/33\", \"fd01::/16\"]}");
    assert_int_equal(http_policy_load(&policy, json, &err), ERR_INVALID);
    assert_true(http_policy_names(&policy, STR("wiki.lan")));
    assert_true(http_policy_names(&policy, STR("fd00::1")));
    assert_true(http_policy_names(&policy, STR("fd00::2")));
    assert_false(http_policy_names(&policy, STR("a.wiki.lan")));

    static const struct {
        const char *address;
        bool allowed;
    } cases[] = {{"10.1.127.255", true}, {"10.1.128.0", false}, {"10.0.0.0", false},
                 {"fd01::5", true},      {"fd02::5", false},    {"192.0.2.1", true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const IpAddress address = address_of(cases[i].address);
        assert_int_equal(http_policy_allows(&policy, &address), cases[i].allowed);
    }
}

static void references_resolve_and_keep_the_user_within_the_origin(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    const HttpUrl base = url_of("https://me:pw@example.com/a/b?x=1#top", NULL, &arena);
    static const char *const cases[][2] = {
        {"c", "https://me:pw@example.com/a/c"},
        {"?y=/2", "https://me:pw@example.com/a/b?y=/2"},
        {"../d e\r\nX: y", "https://me:pw@example.com/d%20e%0D%0AX:%20y"},
        {"#end", "https://me:pw@example.com/a/b?x=1"},
        {"https://example.com:443/z", "https://me:pw@example.com:443/z"},
        {"http://example.com/z", "http://example.com/z"},
        {"//example.org/z", "https://example.org/z"},
        {"https://example.com@example.org/", "https://example.com@example.org/"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(url_of(cases[i][0], &base, &arena).text, cases[i][1]);

    const HttpUrl literal = url_of("HTTP://[FD00::1]:81/", NULL, &arena);
    assert_string_equal(literal.host.data, "fd00::1");
    assert_string_equal(literal.authority.data, "[fd00::1]:81");
}

static void a_parameter_is_set_without_touching_the_others(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    static const char *const cases[][2] = {
        {"http://h/", "http://h/?p%5Bn%5D=a%26b"},
        {"http://h/?xp[n]=1&q=a+b", "http://h/?xp[n]=1&q=a+b&p%5Bn%5D=a%26b"},
        {"http://h/?a=1&p[n]=7&z", "http://h/?a=1&p%5Bn%5D=a%26b&z"},
        {"http://h/?p%5bn%5d", "http://h/?p%5Bn%5D=a%26b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buf_free) Buf out = {0};
        const HttpUrl url = url_of(cases[i][0], NULL, &arena);
        http_url_add_with_param(&out, &url, "p[n]", STR("a&b"));
        assert_string_equal(out.data, cases[i][1]);
    }
}

static void the_next_link_is_found_in_any_spelling(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Link: <a>; rel=\"prev\", <b,c;d>; rel=\"next\"\r\n", "b,c;d"},
        {"link: <a>; rel=prev\r\nLINK: <b> ; REL = Next\r\n", "b"},
        {"Link: <a>; title=\"x\\\"; rel=next, <y>\"; rel=last, <b>; rel=\"last next\"\r\n", "b"},
        {"Link: <a>; rel=\"next-archive\"\r\nX-Link: <b>; rel=next\r\n", ""},
        {"Link: <a; rel=next\r\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(str_is(http_link(&(HttpResponse){.headers = str_of(cases[i][0])}, "next"),
                           cases[i][1]));
}

static void waits_are_measured_by_the_servers_clock(void **state) {
    (void)state;
#define DATE "Date: Mon, 01 Jan 2024 00:00:00 GMT\r\n"
    static const struct {
        const char *headers;
        int64_t wait_ms;
    } cases[] = {
        {DATE "Retry-After: Mon, 01 Jan 2024 00:01:00 GMT\r\n", 60000},
        {DATE "Retry-After: Sun, 31 Dec 2023 00:00:00 GMT\r\n", 0},
        {DATE "X-RateLimit-Reset: 1704067230\r\n", 30000},
        {DATE "X-RateLimit-Reset: 1704067230500\r\n", 30500},
        {"X-RateLimit-Reset: 12\r\n", 12000},
        {"Retry-After: 1.2\r\n", 2000},
        {"Retry-After: -5\r\n", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        HttpResponse response = {.status = 429, .headers = str_of(cases[i].headers)};
        http_read_rate_limit(&response, 0);
        assert_true(response.rate_limited);
        assert_int_equal(response.retry_after_ms, cases[i].wait_ms);
    }
}

static void freshness_is_max_age_less_age(void **state) {
    (void)state;
    static const struct {
        const char *headers;
        int64_t seconds;
    } cases[] = {
        {"Age: 5\r\n", 0},
        {"Cache-Control: public, max-age=600\r\n", 600},
        {"Age: 100\r\ncache-control: public\r\nCACHE-CONTROL: Max-Age=\"600\"\r\n", 500},
        {"Cache-Control: max-age=600\r\nAge: 700\r\n", 0},
        {"Cache-Control: max-age=600\r\nAge: old\r\n", 600},
        {"Cache-Control: s-maxage=900, max-age=60, max-age=600\r\n", 60},
        {"Cache-Control: max-age=600, no-cache\r\n", 0},
        {"Cache-Control: max-age=600\r\nCache-Control: no-store\r\n", 0},
        {"Cache-Control: no-cache=\"Set-Cookie, max-age=9\", max-age=600\r\n", 600},
        {"Cache-Control: max-age=-1\r\n", 0},
        {"Cache-Control: max-age\r\n", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(http_fresh_ms(&(HttpResponse){.headers = str_of(cases[i].headers)}),
                         cases[i].seconds * 1000);
    const HttpResponse huge = {.headers = STR("Cache-Control: max-age=99999999999999999999999")};
    assert_true(http_fresh_ms(&huge) > 365 * DAY_MS);
}

static void no_proxy_covers_domains_ports_and_ranges(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    const HttpProxies proxies = {.http = "proxy",
                                 .exceptions = ".Example.com, wiki:81,,10.0.0.0/8 ::1"};
    static const struct {
        const char *url;
        bool direct;
    } cases[] = {{"http://example.com/", true},     {"http://a.example.com:8/", true},
                 {"http://badexample.com/", false}, {"http://wiki:81/", true},
                 {"http://wiki/", false},           {"http://10.2.3.4/", true},
                 {"http://[::1]/", true},           {"https://example.org/", true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const HttpUrl url = url_of(cases[i].url, NULL, &arena);
        assert_int_equal(http_proxy_for(&proxies, &url) == NULL, cases[i].direct);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_ranges_end_where_they_should),
        cmocka_unit_test(a_policy_admits_its_hosts_and_ranges_alone),
        cmocka_unit_test(references_resolve_and_keep_the_user_within_the_origin),
        cmocka_unit_test(a_parameter_is_set_without_touching_the_others),
        cmocka_unit_test(the_next_link_is_found_in_any_spelling),
        cmocka_unit_test(waits_are_measured_by_the_servers_clock),
        cmocka_unit_test(freshness_is_max_age_less_age),
        cmocka_unit_test(no_proxy_covers_domains_ports_and_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
