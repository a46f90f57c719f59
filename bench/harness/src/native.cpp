// pugixml, RapidJSON and libxml2, behind the C functions that native.rs declares.
#include <vector>

#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <malloc.h>
#include <pugixml.hpp>
#include <rapidjson/document.h>

// Queries that are tried one after another on a parsed message.
struct Queries {
  virtual ~Queries() = default;
  virtual void bind(const char *, const char *) {}
  virtual bool add(const char *xpath) = 0;
  virtual bool run(const char *message, size_t size, bool *holds) = 0;
};

namespace {

struct Pugixml : Queries {
  pugi::xml_document document;
  std::vector<pugi::xpath_query> queries;

  bool add(const char *xpath) override {
    try {
      queries.emplace_back(xpath);
      return true;
    } catch (const pugi::xpath_exception &) {
      return false;
    }
  }

  bool run(const char *message, size_t size, bool *holds) override {
    if (!document.load_buffer(message, size)) return false;
    for (const auto &query : queries) *holds++ = query.evaluate_boolean(document);
    return true;
  }
};

struct Libxml2 : Queries {
  xmlXPathContextPtr context = xmlXPathNewContext(nullptr);
  std::vector<xmlXPathCompExprPtr> queries;

  Libxml2() { xmlXPathContextSetCache(context, 1, -1, 0); }

  ~Libxml2() override {
    for (auto query : queries) xmlXPathFreeCompExpr(query);
    xmlXPathFreeContext(context);
  }

  void bind(const char *prefix, const char *uri) override {
    xmlXPathRegisterNs(context, BAD_CAST prefix, BAD_CAST uri);
  }

  bool add(const char *xpath) override {
    auto query = xmlXPathCtxtCompile(context, BAD_CAST xpath);
    if (query) queries.push_back(query);
    return query;
  }

  bool run(const char *message, size_t size, bool *holds) override {
    auto document = xmlReadMemory(message, int(size), nullptr, nullptr, XML_PARSE_NONET | XML_PARSE_COMPACT);
    if (!document) return false;
    xmlXPathOrderDocElems(document);
    context->doc = document;
    for (auto query : queries) {
      context->node = reinterpret_cast<xmlNodePtr>(document);
      *holds++ = xmlXPathCompiledEvalToBoolean(query, context) == 1;
    }
    xmlFreeDoc(document);
    return true;
  }
};

}  // namespace

extern "C" {

// Without this, pugixml pays for fresh pages on every large message.
void keep_freed_memory() {
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

bool parse_only(const char *message, size_t size) {
  if (message[0] != '{' && message[0] != '[') {
    static pugi::xml_document document;
    return document.load_buffer(message, size);
  }
  using Pool = rapidjson::MemoryPoolAllocator<>;
  static char value_bytes[1 << 20], stack_bytes[1 << 16];
  Pool values(value_bytes, sizeof value_bytes), stack(stack_bytes, sizeof stack_bytes);
  rapidjson::GenericDocument<rapidjson::UTF8<>, Pool, Pool> document(&values, 4096, &stack);
  return !document.Parse(message).HasParseError();
}

Queries *queries_new(bool libxml2) { return libxml2 ? static_cast<Queries *>(new Libxml2) : new Pugixml; }
void queries_free(Queries *queries) { delete queries; }
void queries_bind(Queries *queries, const char *prefix, const char *uri) { queries->bind(prefix, uri); }
bool queries_add(Queries *queries, const char *xpath) { return queries->add(xpath); }
bool queries_run(Queries *queries, const char *message, size_t size, bool *holds) {
  return queries->run(message, size, holds);
}
}
