/* Counting, whatever the order and however often an object is seen; the Lease; the kubeconfig. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "collect/kube/credentials.h"
#include "collect/kube/election.h"
#include "support/made_cluster.h"
#include "support/testing.h"

static double count(struct made_cluster *c, const char *name, const char *kind)
{
    char series[64], labels[64];
    snprintf(series, sizeof series, "%s_total", name);
    snprintf(labels, sizeof labels, "kind=\"%s\",", kind);
    return cluster_series(c, series, labels);
}

static void relist(struct made_cluster *c, const char *kind, const char *what, const char *owner)
{
    jm_kube_list_begin(c->kube, cluster_resource(c, kind));
    if (what)
        cluster_see(c, JM_KUBE_LISTED, what, owner, "", "");
    jm_kube_list_end(c->kube, cluster_resource(c, kind), true, CLUSTER_EPOCH + c->now);
}

static void test_a_first_list_counts_only_what_came_after_the_term_began(void **state)
{
    (void)state;
    struct made_cluster c;
    cluster_open(&c, "");
    c.created = 0;
    relist(&c, "TFJob", "TFJob/same-second", NULL);
    jm_kube_out_of_reach(c.kube, cluster_resource(&c, "JAXJob"), CLUSTER_EPOCH);
    relist(&c, "JAXJob", "JAXJob/of-a-new-kind", NULL);
    c.created = 1;
    relist(&c, "MPIJob", "MPIJob/later", NULL);
    assert_near(count(&c, "created_jobs", "TFJob"), 0, 0);
    assert_near(count(&c, "pending_jobs", "TFJob"), 1, 0);
    assert_near(count(&c, "created_jobs", "JAXJob"), 1, 0);
    assert_near(count(&c, "created_jobs", "MPIJob"), 1, 0);

    jm_kube_stop_counting(c.kube);
    assert_true(isnan(count(&c, "created_jobs", "MPIJob")));
    jm_kube_start_counting(c.kube, CLUSTER_EPOCH + 50);
    relist(&c, "MPIJob", "MPIJob/seen-by-the-last-leader", NULL);
    assert_near(count(&c, "created_jobs", "MPIJob") + count(&c, "deleted_jobs", "MPIJob"), 0, 0);
    relist(&c, "MPIJob", NULL, NULL);
    assert_near(count(&c, "deleted_jobs", "MPIJob"), 1, 0);
    cluster_close(&c);
}

static void test_a_list_that_breaks_off_deletes_nothing(void **state)
{
    (void)state;
    struct made_cluster c;
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    cluster_see(&c, JM_KUBE_ADDED, "Job/a", NULL, "", "");
    jm_kube_list_begin(c.kube, cluster_resource(&c, "Job"));
    jm_kube_list_end(c.kube, cluster_resource(&c, "Job"), false, CLUSTER_EPOCH + 2);
    jm_kube_out_of_reach(c.kube, cluster_resource(&c, "Job"), CLUSTER_EPOCH + 2);
    jm_kube_tick(c.kube, CLUSTER_EPOCH + 1000);
    relist(&c, "Job", "Job/a", NULL);
    assert_near(count(&c, "created_jobs", "Job"), 1, 0);
    assert_near(count(&c, "deleted_jobs", "Job"), 0, 0);
    cluster_close(&c);
}

static void test_a_pod_whose_owner_never_comes_counts_under_that_kind(void **state)
{
    (void)state;
    struct made_cluster c;
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    cluster_see(&c, JM_KUBE_ADDED, "Pod/p", "Job/j", "", "");
    cluster_see(&c, JM_KUBE_ADDED, "Job/j", "JobSet/never", "", "");
    relist(&c, "Pod", NULL, NULL);
    jm_kube_tick(c.kube, CLUSTER_EPOCH + (c.now = 60));
    assert_near(count(&c, "created_pods", "JobSet"), 1, 0);
    assert_near(count(&c, "deleted_pods", "JobSet"), 1, 0);
    assert_near(count(&c, "created_jobs", "JobSet"), 0, 0);
    assert_null(jm_kube_next_job(c.kube, NULL));
    cluster_see(&c, JM_KUBE_ADDED, "JobSet/never", NULL, "", "");
    assert_near(count(&c, "created_jobs", "JobSet"), 1, 0);
    cluster_close(&c);
}

static void test_a_pod_with_no_index_replaces_one_that_was_lost(void **state)
{
    (void)state;
    static const struct {
        enum jm_kube_change change;
        const char *pod, *phase;
        double restarts;
    } steps[] = {
        {JM_KUBE_ADDED, "Pod/a", "Running", 0},      {JM_KUBE_ADDED, "Pod/b", "Running", 0},
        {JM_KUBE_MODIFIED, "Pod/a", "Succeeded", 0}, {JM_KUBE_ADDED, "Pod/c", "Running", 0},
        {JM_KUBE_MODIFIED, "Pod/b", "Failed", 0},    {JM_KUBE_DELETED, "Pod/b", "Failed", 0},
        {JM_KUBE_ADDED, "Pod/d", "Running", 1},      {JM_KUBE_DELETED, "Pod/c", "Running", 1},
        {JM_KUBE_ADDED, "Pod/e", "Running", 2},      {JM_KUBE_DELETED, "Pod/a", "Succeeded", 2},
        {JM_KUBE_MODIFIED, "Pod/e", "Succeeded", 2}, {JM_KUBE_ADDED, "Pod/f", "Running", 2},
    };
    struct made_cluster c;
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    cluster_see(&c, JM_KUBE_ADDED, "Job/j", NULL, "", ",'spec':{'parallelism':2}");
    for (size_t i = 0; i < JM_COUNT(steps); i++) {
        char status[64];
        snprintf(status, sizeof status, ",'status':{'phase':'%s'}", steps[i].phase);
        cluster_see(&c, steps[i].change, steps[i].pod, "Job/j", ",'generateName':'j-'", status);
        assert_near(count(&c, "restarted_pods", "Job"), steps[i].restarts, 0);
    }
    cluster_close(&c);
}

enum {
    PODS = 12,
    GONE = 3 /* A pod is added, fails and is deleted. */
};

static void see_pod(struct made_cluster *c, int pod, int stage, enum jm_kube_change change)
{
    char what[32], labels[256];
    snprintf(what, sizeof what, "Pod/p%d", pod);
    snprintf(labels, sizeof labels,
             ",'labels':{'jobset.sigs.k8s.io/job-index':'0',"
             "'batch.kubernetes.io/job-completion-index':'%d'}",
             pod % 4);
    cluster_see(c, change, what, pod % 2 ? "Job/odd" : "Job/even", labels,
                stage > 1 ? ",'status':{'phase':'Failed'}" : ",'status':{'phase':'Running'}");
}

static void test_counts_do_not_depend_on_order_or_relists(void **state)
{
    (void)state;
    static const char *const chain[][2] = {{"Job/odd", "JobSet/t"},
                                           {"Job/even", "JobSet/t"},
                                           {"JobSet/t", "TrainJob/t"},
                                           {"TrainJob/t", NULL}};
    for (uint64_t round = 1, seed = 1; round <= 300; seed = ++round) {
        struct made_cluster c;
        cluster_open(&c, "");
        cluster_list_nothing(&c);
        int stages[PODS] = {0};
        bool known[JM_COUNT(chain)] = {0};
        for (int left = PODS * GONE + (int)JM_COUNT(chain); left > 0;) {
            int pod = (int)random_below(&seed, PODS);
            size_t link = random_below(&seed, JM_COUNT(chain)), dice = random_below(&seed, 12);
            if (dice == 0) {
                cluster_see(&c, known[link] ? JM_KUBE_MODIFIED : JM_KUBE_ADDED, chain[link][0],
                            chain[link][1], "", "");
                left -= !known[link];
                known[link] = true;
            } else if (dice == 1) {
                /* One pod moves on in the gap. */
                left -= stages[pod] < GONE;
                stages[pod] += stages[pod] < GONE;
                jm_kube_list_begin(c.kube, cluster_resource(&c, "Pod"));
                for (int i = 0; i < PODS; i++)
                    if (stages[i] % GONE)
                        see_pod(&c, i, stages[i], JM_KUBE_LISTED);
                jm_kube_list_end(c.kube, cluster_resource(&c, "Pod"), true, CLUSTER_EPOCH + 1);
            } else if (stages[pod] < GONE) {
                left--;
                stages[pod]++;
                see_pod(&c, pod, stages[pod], (enum jm_kube_change)stages[pod]);
            }
        }
        jm_kube_tick(c.kube, CLUSTER_EPOCH + 2);
        assert_near(count(&c, "created_jobs", "TrainJob"), 1, 0);
        assert_near(count(&c, "created_pods", "TrainJob"), PODS, 0);
        assert_near(count(&c, "failed_pods", "TrainJob"), PODS, 0);
        assert_near(count(&c, "deleted_pods", "TrainJob"), PODS, 0);
        assert_near(count(&c, "restarted_pods", "TrainJob"), PODS - 4, 0);
        assert_true(isnan(count(&c, "created_jobs", "Job")));
        cluster_close(&c);
    }
}

static void test_bad_kinds_are_named_with_their_line(void **state)
{
    (void)state;
    static const struct {
        const char *yaml, *message;
        size_t line;
    } cases[] = {
        {"RayJob", "give a list", 1},
        {"- {kind: A, group: b}\n- kind: RayJob", "and its group", 2},
        {"- kind: A\n  groop: b", "no key 'groop'", 2},
        {"- {kind: A, group: b/../c}", "group: give up to", 1},
        {"- {kind: A, group: b, failed: {a: b}}", "failed: give a list", 1},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_yaml setting = {0};
        struct jm_kube_resources made;
        struct jm_error err;
        size_t line = 0;
        jm_yaml_parse(cases[i].yaml, strlen(cases[i].yaml), &setting, NULL);
        assert_int_equal(jm_kube_resources_make(&setting, &made, &line, &err), -EINVAL);
        assert_contains(err.message, cases[i].message);
        assert_int_equal(line, cases[i].line);
        free(made.items);
        jm_yaml_free(&setting);
    }
}

static void test_damaged_objects_do_no_harm(void **state)
{
    (void)state;
    static const char whole[] =
        "{\"metadata\":{\"uid\":\"u\",\"ownerReferences\":[{\"kind\":\"Job\",\"uid\":\"j\"}],"
        "\"creationTimestamp\":\"2027-01-15T08:00:00Z\"},\"spec\":{\"replicatedJobs\":[{\"replicas"
        "\":2e300}],\"taints\":[1]},\"status\":{\"restarts\":-1,\"conditions\":[{\"type\":\"Ready\""
        ",\"status\":\"True\"},7],\"containerStatuses\":[{\"restartCount\":1e99},{\"state\":[]}]}}";
    struct made_cluster c;
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    uint64_t seed = 1, read = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        text[random_below(&seed, sizeof whole - 1)] = "\"{}[],:0uj\\"[random_below(&seed, 11)];
        size_t resource = random_below(&seed, c.schema.resources.count);
        struct jm_kube_object object;
        if (!jm_kube_object_read(&c.schema, &c.schema.resources.items[resource],
                                 jm_pick_whole(text, sizeof whole - 1), &object))
            continue;
        read++;
        assert_int_equal(jm_kube_take(c.kube, resource, (enum jm_kube_change)random_below(&seed, 4),
                                      &object, CLUSTER_EPOCH + round),
                         0);
        jm_kube_tick(c.kube, CLUSTER_EPOCH + round);
    }
    assert_true(read > 1000);
    cluster_close(&c);
}

/* The API server's part: a write succeeds only on the version that was read. */
struct lease {
    struct jm_buffer text;
    int version;
};

static bool read_lease(struct jm_election *who, const struct lease *lease, int64_t now_ns)
{
    return jm_election_read(who, jm_pick_whole(jm_buffer_text(&lease->text), lease->text.size),
                            now_ns);
}

static bool write_lease(const struct jm_election *who, struct lease *lease)
{
    if (strtol(who->version, NULL, 10) != (lease->text.size ? lease->version : 0))
        return false;
    struct jm_buffer body = {0};
    jm_election_write(who, "l", false, CLUSTER_EPOCH, &body);
    assert_contains(body.data, "2027-01-15T08:00:00.000000Z");
    struct jm_scanned spec = jm_pick_path(jm_pick_whole(body.data, body.size), "spec");
    jm_buffer_truncate(&lease->text, 0);
    jm_buffer_printf(&lease->text, "{\"metadata\":{\"resourceVersion\":\"%d\"},\"spec\":%.*s}",
                     ++lease->version, (int)spec.size, spec.text);
    jm_buffer_free(&body);
    return true;
}

static void test_two_replicas_never_lead_at_once(void **state)
{
    (void)state;
    struct jm_election all[3] = {
        {"a", .duration_seconds = 15}, {"b", .duration_seconds = 15}, {"c", .duration_seconds = 6}};
    struct lease lease = {0};
    bool may_write[3] = {0};
    int64_t now_ns = 0, asleep_until_ns[3] = {0};
    size_t last_leader = SIZE_MAX, terms = 0;
    uint64_t seed = 7;
    for (int step = 0; step < 50000; step++) {
        now_ns += (int64_t)random_below(&seed, JM_NS_PER_SECOND / 2);
        size_t who = random_below(&seed, 3), leaders = 0;
        if (random_below(&seed, 100) == 0)
            asleep_until_ns[who] = now_ns + (int64_t)random_below(&seed, 40) * JM_NS_PER_SECOND;
        if (now_ns < asleep_until_ns[who])
            continue;
        if (!may_write[who]) {
            may_write[who] = read_lease(&all[who], &lease, now_ns);
        } else {
            may_write[who] = false;
            if (write_lease(&all[who], &lease)) {
                bool is_new = jm_election_won(&all[who], now_ns);
                assert_true(is_new || last_leader == who);
                terms += is_new;
                last_leader = who;
            }
        }
        for (size_t i = 0; i < 3; i++)
            leaders += jm_election_leads(&all[i], now_ns);
        assert_true(leaders <= 1);
    }
    assert_true(terms > 20);
    jm_buffer_free(&lease.text);
}

static void test_a_deleted_lease_is_waited_out(void **state)
{
    (void)state;
    struct jm_election a = {"a", .duration_seconds = 15}, b = {"b", .duration_seconds = 15};
    struct lease lease = {0};
    assert_true(read_lease(&a, &lease, 0) && write_lease(&a, &lease) && jm_election_won(&a, 0));
    assert_false(read_lease(&b, &lease, 0));
    jm_buffer_free(&lease.text);
    assert_false(read_lease(&b, &lease, JM_NS_PER_SECOND));
    assert_true(read_lease(&a, &lease, JM_NS_PER_SECOND) && a.is_in_term);
    assert_true(read_lease(&b, &lease, 16 * JM_NS_PER_SECOND));
}

static void test_a_lease_that_the_server_dates_is_waited_for_only_what_is_left(void **state)
{
    (void)state;
    static const char text[] =
        "{\"metadata\":{\"resourceVersion\":\"7\",\"managedFields\":[{\"time\":"
        "\"2027-01-15T08:00:00Z\"},{\"time\":\"2020-01-01T00:00:00Z\"}]},\"spec\":{"
        "\"holderIdentity\":\"b\",\"leaseDurationSeconds\":15}}";
    struct jm_scanned lease = jm_pick_whole(text, sizeof text - 1);
    for (int64_t age = 0; age < 30; age++) {
        struct jm_election a = {"a", .duration_seconds = 15};
        jm_election_date(&a, lease, CLUSTER_EPOCH + (double)age, 0);
        assert_int_equal(jm_election_read(&a, lease, 0), age >= 16);
        assert_int_equal(jm_election_read(&a, lease, 10 * JM_NS_PER_SECOND), age >= 6);
    }
}

static int read_config(const char *dir, const char *cluster, const char *user,
                       struct jm_kube_credentials *out, struct jm_error *err)
{
    char text[1024], path[PATH_MAX];
    snprintf(text, sizeof text,
             "\xef\xbb\xbf"
             "current-context: x\r\n\r\nclusters:\r\n- {name: c, cluster: {%s}}\r\n"
             "users:\r\n- {name: u, user: {%s}}\r\ncontexts:\r\n- {name: other}\r\n"
             "- {name: x, context: {cluster: c, user: u, namespace: ml}}\r\n",
             cluster, user);
    put_file(dir, "config", text);
    snprintf(path, sizeof path, "%s/config", dir);
    return jm_kubeconfig_read(path, NULL, out, err);
}

static void test_a_kubeconfig_is_read_or_its_fault_named(void **state)
{
    struct jm_kube_credentials read;
    struct jm_error err;
    put_file(*state, "secret/token", "abc\r\n");
    assert_int_equal(read_config(*state,
                                 "server: 'host:6443/k8s/', insecure-skip-tls-verify: false, "
                                 "certificate-authority-data: LS0tLS1CRUdJTiBY",
                                 "token: old, tokenFile: secret/token", &read, &err),
                     0);
    assert_string_equal(read.server, "https://host:6443/k8s");
    assert_string_equal(read.token, "abc");
    assert_string_equal(read.authorities, "-----BEGIN X");
    assert_string_equal(read.namespace, "ml");
    jm_kube_credentials_free(&read);

    static const char *const cases[][3] = {
        {"", "", "line 4: the cluster has no server"},
        {"server: 'ftp://h'", "", "line 4: "},
        {"server: h, insecure-skip-tls-verify: true", "", "always verifies"},
        {"server: h, certificate-authority-data: '!'", "", "is not base64"},
        {"server: h, certificate-authority: secret/token", "", "is not in PEM"},
        {"server: h", "tokenFile: gone", "gone"},
        {"server: h", "exec: {command: gcloud}", "line 6: jobmeter cannot sign in with 'exec'"},
        {"server: h", "client-certificate-data: LS0tLS1CRUdJTiBY", "give both"},
        {"server: h}", "", "config: line 4"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        assert_true(read_config(*state, cases[i][0], cases[i][1], &read, &err) < 0);
        assert_contains(err.message, cases[i][2]);
        jm_kube_credentials_free(&read);
    }
}

static void test_a_pods_own_credentials(void **state)
{
    struct jm_kube_credentials read;
    struct jm_error err;
    assert_int_equal(jm_kube_account_read(*state, NULL, NULL, &read, &err), -ENOENT);
    assert_contains(err.message, "--kubeconfig");
    put_file(*state, "token", "t\n");
    put_file(*state, "ca.crt", "-----BEGIN X");
    assert_int_equal(jm_kube_account_read(*state, "fd00::1", "443", &read, &err), 0);
    assert_string_equal(read.server, "https://[fd00::1]:443");
    jm_kube_credentials_free(&read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_first_list_counts_only_what_came_after_the_term_began),
        cmocka_unit_test(test_a_list_that_breaks_off_deletes_nothing),
        cmocka_unit_test(test_a_pod_whose_owner_never_comes_counts_under_that_kind),
        cmocka_unit_test(test_a_pod_with_no_index_replaces_one_that_was_lost),
        cmocka_unit_test(test_counts_do_not_depend_on_order_or_relists),
        cmocka_unit_test(test_bad_kinds_are_named_with_their_line),
        cmocka_unit_test(test_damaged_objects_do_no_harm),
        cmocka_unit_test(test_two_replicas_never_lead_at_once),
        cmocka_unit_test(test_a_deleted_lease_is_waited_out),
        cmocka_unit_test(test_a_lease_that_the_server_dates_is_waited_for_only_what_is_left),
        scratch_test(test_a_kubeconfig_is_read_or_its_fault_named),
        scratch_test(test_a_pods_own_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
