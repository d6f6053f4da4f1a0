#include "collect/kube/election.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/json.h"

#define AGE_SECONDS_MAX 1e6

static bool is_holder(const struct jm_election *election)
{
    return strcmp(election->holder, election->identity) == 0;
}

void jm_election_date(struct jm_election *election, struct jm_scanned lease, double server_time,
                      int64_t now_ns)
{
    double written_time = 0;
    struct jm_json_scan scan = jm_pick_each(jm_pick_path(lease, "metadata.managedFields"));
    for (struct jm_scanned key, item; jm_json_scan_next(&scan, &key, &item);)
        written_time = fmax(written_time, jm_pick_time(jm_pick_path(item, "time")));
    /* Both times are cut to a second. */
    double age = fmin(server_time - written_time - 1, AGE_SECONDS_MAX);
    if (*election->version || !(written_time > 0) || !(server_time > 0) || age <= 0)
        return;
    JM_PICK_TEXT(jm_pick_path(lease, "metadata.resourceVersion"), election->version);
    election->changed_ns = now_ns - (int64_t)age * JM_NS_PER_SECOND;
    election->is_blind = false;
}

bool jm_election_read(struct jm_election *election, struct jm_scanned lease, int64_t now_ns)
{
    char version[sizeof election->version];
    JM_PICK_TEXT(jm_pick_path(lease, "metadata.resourceVersion"), version);
    /* While the server was away, the holder could not renew. */
    if (strcmp(version, election->version) != 0 || election->is_blind)
        election->changed_ns = now_ns;
    election->is_blind = false;
    jm_copy_text(election->version, sizeof election->version, version);
    /* The holder of one that was deleted leads until it finds out. */
    if (*version) {
        struct jm_scanned holder, seconds, transitions, acquired;
        JM_PICK(jm_pick_path(lease, "spec"), {"holderIdentity", &holder},
                {"leaseDurationSeconds", &seconds}, {"leaseTransitions", &transitions},
                {"acquireTime", &acquired});
        JM_PICK_TEXT(holder, election->holder);
        election->held_seconds = jm_pick_count(seconds, election->duration_seconds);
        election->transitions = jm_pick_count(transitions, 0);
        election->acquire_time = jm_pick_time(acquired);
    }
    election->is_in_term &= *version ? is_holder(election) : jm_election_leads(election, now_ns);
    return !*election->holder || is_holder(election) ||
           now_ns - election->changed_ns >= election->held_seconds * JM_NS_PER_SECOND;
}

/* The API insists on six decimals. */
static void put_time(struct json_object *spec, const char *key, double seconds)
{
    char text[64] = "";
    int64_t microseconds = llround(seconds * 1e6);
    time_t whole = (time_t)(microseconds / 1000000);
    struct tm utc;
    size_t size = gmtime_r(&whole, &utc) ? strftime(text, sizeof text, "%FT%T", &utc) : 0;
    snprintf(text + size, sizeof text - size, ".%06dZ", (int)(microseconds % 1000000));
    jm_json_put_text(spec, key, text);
}

void jm_election_write(const struct jm_election *election, const char *name, bool release,
                       double now, struct jm_buffer *out)
{
    struct json_object *lease = json_object_new_object();
    jm_json_put_text(lease, "apiVersion", "coordination.k8s.io/v1");
    jm_json_put_text(lease, "kind", "Lease");
    struct json_object *metadata = jm_json_put_object(lease, "metadata");
    jm_json_put_text(metadata, "name", name);
    jm_json_put_text(metadata, "resourceVersion", *election->version ? election->version : NULL);
    struct json_object *spec = jm_json_put_object(lease, "spec");
    bool keeps = is_holder(election) && election->acquire_time > 0;
    jm_json_put_text(spec, "holderIdentity", release ? "" : election->identity);
    jm_json_put_number(spec, "leaseDurationSeconds", election->duration_seconds);
    jm_json_put_number(spec, "leaseTransitions",
                       election->transitions + (*election->version && !is_holder(election)));
    put_time(spec, "acquireTime", keeps ? election->acquire_time : now);
    put_time(spec, "renewTime", now);
    jm_json_write(lease, out);
    json_object_put(lease);
    out->failed |= jm_json_status() < 0;
}

bool jm_election_won(struct jm_election *election, int64_t sent_ns)
{
    bool is_new = !election->is_in_term;
    election->is_in_term = true;
    election->leads_until_ns = sent_ns + election->duration_seconds * JM_NS_PER_SECOND * 2 / 3;
    jm_copy_text(election->holder, sizeof election->holder, election->identity);
    return is_new;
}
