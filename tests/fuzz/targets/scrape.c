/* Each piece is an exporter's page, in whichever format reads it. */
#include "collect/scraped.h"
#include "fuzz/targets.h"
#include "support/pages.h"

static void assert_protobuf_reads_back(const struct jm_families *families)
{
    struct jm_buffer page = {0};
    for (size_t i = 0; i < families->count; i++)
        page_write_family(JM_WIRE_PROTOBUF, &families->items[i], &page);
    struct jm_families again;
    struct jm_error err;
    if (jm_families_parse(JM_WIRE_PROTOBUF, jm_buffer_text(&page), page.size, &again, &err) < 0)
        fail_msg("%s", err.message);
    assert_int_equal(again.count, families->count);
    jm_families_free(&again);
    jm_buffer_free(&page);
}

void fuzz_scrape(const char *data, size_t size)
{
    struct jm_map keys = {0};
    struct jm_scraped *targets[] = {jm_scraped_create(&keys, "a"), jm_scraped_create(&keys, "b")};
    int scrapes = 0;
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        for (int format = JM_WIRE_TEXT; format <= JM_WIRE_PROTOBUF; format++) {
            struct jm_families families;
            if (jm_families_parse(format, p.piece, p.size, &families, NULL) == 0) {
                if (format == JM_WIRE_PROTOBUF)
                    assert_protobuf_reads_back(&families);
                scrapes++;
                assert_true(jm_scraped_update(targets[scrapes % 2], &families, scrapes, 3) >= 0);
            }
            jm_families_free(&families);
        }
    }
    struct jm_series_set view = {0};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(jm_scraped_add_series(targets[i], &view), 0);
        jm_scraped_destroy(targets[i]);
    }
    assert_int_equal(keys.count, 0);
    jm_series_set_free(&view);
    jm_map_free(&keys);
}
