/* The page: the files of page/, with the trace as JSON in their midst. */
#include "cli/trace/export.h"

/* ccache:disable, as it cannot see the files that the assembler reads. */
#define PIECE(path) ".incbin \"" TR_PAGE_FOLDER "/" path "\"\n"
#define EMBED(name, pieces)                                                                                  \
    __asm__(".pushsection .rodata\n" #name ": " pieces ".byte 0\n.popsection");                              \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(tr_page_html, PIECE("page.html"));
EMBED(tr_page_style, PIECE("page.css"));
EMBED(tr_page_script,
      PIECE("words.js") PIECE("model.js") PIECE("frame.js") PIECE("timeline.js") PIECE("overview.js")
          PIECE("steps.js") PIECE("details.js") PIECE("search.js") PIECE("page.js"));

/* Copies the page up to the end of a tag, for the element's contents to follow. */
static void copy_through(const char **rest, const char *tag, FILE *out) {
    const char *end = strstr(*rest, tag) + strlen(tag);
    fprintf(out, "%.*s\n", (int)(end - *rest), *rest);
    *rest = end;
}

void tr_export_page(const tr_trace *trace, int64_t step, const char *title, FILE *out) {
    const char *rest = tr_page_html;
    copy_through(&rest, "<style>", out);
    fputs(tr_page_style, out);
    copy_through(&rest, "<script id=\"trace\" type=\"application/json\">", out);
    tr_print_page_data(trace, step, title, out);
    copy_through(&rest, "<script>", out);
    fprintf(out, "%s%s", tr_page_script, rest);
}
