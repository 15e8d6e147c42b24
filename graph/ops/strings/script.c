#include "graph/ops/strings/script.h"

#include "graph/ops/strings/utf8.h"

#include <unictype.h>

enum {
    NO_CODE_POINT = -1,
    UNKNOWN_SCRIPT = 103
};

typedef struct {
    const char *name;
    int code;
} script_code;

/* Models hold ICU's numbers. Sorted by name. */
/* clang-format off */
static const script_code codes[] = {
    {"Adlam", 167}, {"Ahom", 161}, {"Anatolian_Hieroglyphs", 156}, {"Arabic", 2}, {"Armenian", 3},
    {"Avestan", 117}, {"Balinese", 62}, {"Bamum", 130}, {"Bassa_Vah", 134}, {"Batak", 63}, {"Bengali", 4},
    {"Bhaiksuki", 168}, {"Bopomofo", 5}, {"Brahmi", 65}, {"Braille", 46}, {"Buginese", 55}, {"Buhid", 44},
    {"Canadian_Aboriginal", 40}, {"Carian", 104}, {"Caucasian_Albanian", 159}, {"Chakma", 118},
    {"Cham", 66}, {"Cherokee", 6}, {"Chorasmian", 189}, {"Common", 0}, {"Coptic", 7}, {"Cuneiform", 101},
    {"Cypriot", 47}, {"Cypro_Minoan", 193}, {"Cyrillic", 8}, {"Deseret", 9}, {"Devanagari", 10},
    {"Dives_Akuru", 190}, {"Dogra", 178}, {"Duployan", 135}, {"Egyptian_Hieroglyphs", 71},
    {"Elbasan", 136}, {"Elymaic", 185}, {"Ethiopic", 11}, {"Georgian", 12}, {"Glagolitic", 56},
    {"Gothic", 13}, {"Grantha", 137}, {"Greek", 14}, {"Gujarati", 15}, {"Gunjala_Gondi", 179},
    {"Gurmukhi", 16}, {"Han", 17}, {"Hangul", 18}, {"Hanifi_Rohingya", 182}, {"Hanunoo", 43},
    {"Hatran", 162}, {"Hebrew", 19}, {"Hiragana", 20}, {"Imperial_Aramaic", 116}, {"Inherited", 1},
    {"Inscriptional_Pahlavi", 122}, {"Inscriptional_Parthian", 125}, {"Javanese", 78}, {"Kaithi", 120},
    {"Kannada", 21}, {"Katakana", 22}, {"Kawi", 198}, {"Kayah_Li", 79}, {"Kharoshthi", 57},
    {"Khitan_Small_Script", 191}, {"Khmer", 23}, {"Khojki", 157}, {"Khudawadi", 145}, {"Lao", 24},
    {"Latin", 25}, {"Lepcha", 82}, {"Limbu", 48}, {"Linear_A", 83}, {"Linear_B", 49}, {"Lisu", 131},
    {"Lycian", 107}, {"Lydian", 108}, {"Mahajani", 160}, {"Makasar", 180}, {"Malayalam", 26},
    {"Mandaic", 84}, {"Manichaean", 121}, {"Marchen", 169}, {"Masaram_Gondi", 175}, {"Medefaidrin", 181},
    {"Meetei_Mayek", 115}, {"Mende_Kikakui", 140}, {"Meroitic_Cursive", 141},
    {"Meroitic_Hieroglyphs", 86}, {"Miao", 92}, {"Modi", 163}, {"Mongolian", 27}, {"Mro", 149},
    {"Multani", 164}, {"Myanmar", 28}, {"Nabataean", 143}, {"Nag_Mundari", 199}, {"Nandinagari", 187},
    {"New_Tai_Lue", 59}, {"Newa", 170}, {"Nko", 87}, {"Nushu", 150}, {"Nyiakeng_Puachue_Hmong", 186},
    {"Ogham", 29}, {"Ol_Chiki", 109}, {"Old_Hungarian", 76}, {"Old_Italic", 30},
    {"Old_North_Arabian", 142}, {"Old_Permic", 89}, {"Old_Persian", 61}, {"Old_Sogdian", 184},
    {"Old_South_Arabian", 133}, {"Old_Turkic", 88}, {"Old_Uyghur", 194}, {"Oriya", 31}, {"Osage", 171},
    {"Osmanya", 50}, {"Pahawh_Hmong", 75}, {"Palmyrene", 144}, {"Pau_Cin_Hau", 165}, {"Phags_Pa", 90},
    {"Phoenician", 91}, {"Psalter_Pahlavi", 123}, {"Rejang", 110}, {"Runic", 32}, {"Samaritan", 126},
    {"Saurashtra", 111}, {"Sharada", 151}, {"Shavian", 51}, {"Siddham", 166}, {"SignWriting", 112},
    {"Sinhala", 33}, {"Sogdian", 183}, {"Sora_Sompeng", 152}, {"Soyombo", 176}, {"Sundanese", 113},
    {"Syloti_Nagri", 58}, {"Syriac", 34}, {"Tagalog", 42}, {"Tagbanwa", 45}, {"Tai_Le", 52},
    {"Tai_Tham", 106}, {"Tai_Viet", 127}, {"Takri", 153}, {"Tamil", 35}, {"Tangsa", 195}, {"Tangut", 154},
    {"Telugu", 36}, {"Thaana", 37}, {"Thai", 38}, {"Tibetan", 39}, {"Tifinagh", 60}, {"Tirhuta", 158},
    {"Toto", 196}, {"Ugaritic", 53}, {"Vai", 99}, {"Vithkuqi", 197}, {"Wancho", 188},
    {"Warang_Citi", 146}, {"Yezidi", 192}, {"Yi", 41}, {"Zanabazar_Square", 177},
};
/* clang-format on */

static int by_name(const void *name, const void *entry) {
    return strcmp(name, ((const script_code *)entry)->name);
}

tr_status *tr_scripts_prepare(const tr_node *node, void *params) {
    (void)node;
    tr_scripts *self = params;
    const uc_script_t *all;
    size_t count;
    uc_all_scripts(&all, &count);
    self->first = all;
    for (size_t i = 0; i < count && i < TR_COUNT(self->codes); i++) {
        const script_code *found = bsearch(all[i].name, codes, TR_COUNT(codes), sizeof *codes, by_name);
        self->codes[i] = found ? (uint8_t)found->code : UNKNOWN_SCRIPT;
    }
    return NULL;
}

int tr_script_of(const tr_scripts *self, int32_t code) {
    if (code < 0 || code > TR_LAST_CODE_POINT) return NO_CODE_POINT;
    const uc_script_t *script = uc_script((ucs4_t)code);
    return script ? self->codes[(uint8_t)(script - (const uc_script_t *)self->first)] : UNKNOWN_SCRIPT;
}

static tr_status *script_run(tr_call *call) {
    const int32_t *in = call->in[0]->data;
    int32_t *out = call->out[0]->data;
    for (int64_t i = 0; i < call->in[0]->count; i++) out[i] = tr_script_of(call->params, in[i]);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "UnicodeScript",
     .inputs = "input: int32",
     .outputs = "output: int32",
     .params_size = sizeof(tr_scripts),
     .prepare = tr_scripts_prepare,
     .shape = tr_shape_of_first_input,
     .run = script_run},
};
TR_REGISTER_OPS(ops);
