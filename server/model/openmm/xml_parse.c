/* From bytes to a tree, through expat. */
#include "model/openmm/xml.h"

#include <expat.h>
#include <string.h>

enum { MAX_DEPTH = 32, CHUNK_BYTES = 1 << 20, SNIFFED_BYTES = 4096 };

/* OpenMM spends more bytes than this on each element. The bound keeps a tree within a few times its text. */
enum { LEAST_BYTES_PER_ELEMENT = 10, SPARE_ELEMENTS = 1000 };

/* ---- Files of the wrong kind ---- */

static _Noreturn void fail_wrong_kind(hx_build *build, const char *found, const char *expected) {
    if (strcmp(expected, "System") == 0)
        hx_build_fail(build, HX_BAD_INPUT,
                      "this is %s, not a serialized OpenMM System. Build the System in OpenMM, and save "
                      "XmlSerializer.serialize(system)",
                      found);
    hx_build_fail(build, HX_BAD_INPUT,
                  "this is %s, not a serialized OpenMM State. Load it into an OpenMM Context, and save "
                  "XmlSerializer.serialize(context.getState(getPositions=True, getParameters=True))",
                  found);
}

static bool has_line_starting(const char *text, size_t size, const char *start) {
    const size_t length = strlen(start);
    for (size_t at = 0; at + length <= size && at < SNIFFED_BYTES; at++)
        if ((at == 0 || text[at - 1] == '\n') && memcmp(text + at, start, length) == 0)
            return true;
    return false;
}

/* Fails if text that is not XML is a file that users often have at hand. */
static void name_other_format(hx_build *build, const char *text, size_t size, const char *expected) {
    static const char *const formats[][2] = {
        {"OpenMM Binary Checkpoint", "a binary OpenMM checkpoint"},
        {"\x89HDF", "a NetCDF or HDF5 file, such as an openmmtools checkpoint"},
        {"CDF", "a NetCDF file"},
        {"\x93NUMPY", "a NumPy array"},
        {"\x1f\x8b", "still compressed with gzip"},
        {"BZh", "still compressed with bzip2"},
        {"%VERSION", "an Amber topology"},
        {"PSF", "a CHARMM PSF file"},
        {"[ ", "a GROMACS topology"},
        {"data_", "a PDBx/mmCIF file"},
        {"ATOM  ", "a PDB file"},
        {"HETATM", "a PDB file"},
        {"CRYST1", "a PDB file"},
        {"REMARK", "a PDB file"},
        {"HEADER", "a PDB file"},
    };
    if (size == 0)
        hx_build_fail(build, HX_BAD_INPUT, "the file is empty; it should hold a serialized OpenMM %s", expected);
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (has_line_starting(text, size, formats[i][0]))
            fail_wrong_kind(build, formats[i][1], expected);
}

static void check_root(hx_build *build, const hx_element *root, const char *expected) {
    const char *type = hx_xml_find(root, "type") ? hx_xml_find(root, "type") : root->name;
    if (strcmp(type, expected) == 0)
        return;
    if (strcmp(type, "System") == 0 || strcmp(type, "State") == 0)
        hx_build_fail(build, HX_BAD_INPUT,
                      "this is a %s, where a %s is expected: give the System first and the State second", type,
                      expected);
    fail_wrong_kind(build, hx_scratch_format(build, "the XML of a %.60s", type), expected);
}

/* ---- The tree. Expat's callbacks cannot jump, so they stop the parser and leave an error. ---- */

typedef struct {
    hx_build *build;
    XML_Parser parser;
    hx_element *root;
    hx_element *open[MAX_DEPTH];
    hx_element *last_child[MAX_DEPTH];
    int depth;
    uint32_t blank_lines; /* before the XML, where expat allows none */
    size_t elements_left;
    hx_status refusal;
    const char *cause;
} tree;

static void stop(tree *document, hx_status status, const char *cause) {
    document->refusal = status;
    document->cause = cause;
    XML_StopParser(document->parser, XML_FALSE);
}

static uint32_t current_line(const tree *document) {
    return document->blank_lines + (uint32_t)XML_GetCurrentLineNumber(document->parser);
}

static hx_element *make_element(tree *document, const char *name, const char **attributes) {
    size_t size = sizeof(hx_element) + strlen(name) + 2;
    for (const char **text = attributes; *text; text++)
        size += strlen(*text) + 1;
    hx_element *element = hx_arena_allocate(&document->build->scratch, size);
    if (!element)
        return NULL;
    element->line = current_line(document);
    char *end = stpcpy(element->name, name);
    for (const char **text = attributes; *text; text++)
        end = stpcpy(end + 1, *text);
    return element;
}

static void XMLCALL open_element(void *data, const char *name, const char **attributes) {
    tree *document = data;
    const int depth = document->depth++;
    if (depth == MAX_DEPTH || document->elements_left-- == 0) {
        stop(document, HX_BAD_INPUT, "the XML is nested more deeply, or packed more densely, than OpenMM's ever is");
        return;
    }
    hx_element *element = make_element(document, name, attributes);
    if (!element) {
        stop(document, HX_OUT_OF_MEMORY, "the host is out of memory");
        return;
    }
    if (depth == 0) {
        document->root = element;
    } else {
        hx_element *parent = document->open[depth - 1];
        *(parent->child_count++ ? &document->last_child[depth - 1]->next : &parent->children) = element;
        document->last_child[depth - 1] = element;
    }
    document->open[depth] = element;
}

static void XMLCALL close_element(void *data, const char *name) {
    (void)name;
    ((tree *)data)->depth--;
}

static void XMLCALL refuse_doctype(void *data, const char *name, const char *system_id, const char *public_id,
                                   int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    stop(data, HX_BAD_INPUT, "the XML has a DOCTYPE, which OpenMM never writes");
}

/* Returns whether the text ran out before the failure, if there is one. */
static bool feed(XML_Parser parser, const char *text, size_t size) {
    for (size_t at = 0; at < size; at += CHUNK_BYTES)
        if (!XML_Parse(parser, text + at, (int)(size - at < CHUNK_BYTES ? size - at : CHUNK_BYTES), XML_FALSE))
            return false;
    XML_Parse(parser, NULL, 0, XML_TRUE);
    return true;
}

const hx_element *hx_xml_parse(hx_build *build, const char *text, size_t size, const char *expected) {
    tree document = {.build = build, .elements_left = size / LEAST_BYTES_PER_ELEMENT + SPARE_ELEMENTS};
    for (; size > 0 && *text && strchr(" \t\r\n", *text); size--)
        document.blank_lines += *text++ == '\n';
    document.parser = XML_ParserCreate(NULL);
    if (!document.parser)
        hx_build_fail(build, HX_OUT_OF_MEMORY, "the host is out of memory");
    XML_SetUserData(document.parser, &document);
    XML_SetElementHandler(document.parser, open_element, close_element);
    XML_SetStartDoctypeDeclHandler(document.parser, refuse_doctype);
    const bool ran_out = feed(document.parser, text, size);
    const enum XML_Error code = XML_GetErrorCode(document.parser);
    const uint32_t line = current_line(&document);
    XML_ParserFree(document.parser);

    if (document.cause)
        hx_build_fail(build, document.refusal, "line %u: %s", line, document.cause);
    if (code == XML_ERROR_NO_MEMORY)
        hx_build_fail(build, HX_OUT_OF_MEMORY, "the host is out of memory");
    if (document.root)
        check_root(build, document.root, expected);
    else
        name_other_format(build, text, size, expected);
    if (code != XML_ERROR_NONE && ran_out && document.depth > 0)
        hx_build_fail(build, HX_BAD_INPUT, "line %u: the XML is truncated: it ends inside <%.60s>", line,
                      document.open[document.depth - 1]->name);
    if (code != XML_ERROR_NONE)
        hx_build_fail(build, HX_BAD_INPUT, "line %u: this is not the XML of an OpenMM %s: %s", line, expected,
                      XML_ErrorString(code));
    return document.root;
}
