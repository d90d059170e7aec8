// coord-heap.so: sums the addresses of the compiled objects that Python's frozen heap refers to, so
// that coord_exit.py can tell whether a test has left one there. Python itself would write to each
// object that it looks at, and so copy all of a fork server's memory.
//
// It knows the layout of CPython 3.8 to 3.14 with the GIL, and is loaded into no other.
#include <cstddef>
#include <cstdint>

namespace {

using Word = std::uintptr_t;
using Visit = int (*)(const Word*, void*);
using Traverse = int (*)(const Word*, Visit, void*);

// Places in an object and in a type, in words. The collector's links lie before the object.
constexpr std::ptrdiff_t kNext = -2;
constexpr std::size_t kType = 1;
constexpr std::size_t kDealloc = 6;
constexpr std::size_t kTraverse = 23;
constexpr std::size_t kBase = 32;
constexpr Word kLinkFlags = 3;

// As `Query` in coord_exit.py.
struct Query {
  const Word* own_code;  // The start and the end of each range of Python's own code.
  std::size_t ranges;
  Word dict_type;
  Word tuple_type;
  Word capsule_type;
  Word sum;
};

template <class T>
T as(Word address) {
  return reinterpret_cast<T>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool is_own_code(const Query& query, Word address) {
  for (std::size_t i = 0; i < query.ranges; ++i) {
    if (address >= query.own_code[2 * i] && address < query.own_code[2 * i + 1]) return true;
  }
  return false;
}

bool has_foreign_destructor(const Query& query, Word type) {
  if (type == query.capsule_type) return true;
  for (; type != 0; type = as<const Word*>(type)[kBase]) {
    if (!is_own_code(query, as<const Word*>(type)[kDealloc])) return true;
  }
  return false;
}

int visit(const Word* object, void* state);

void traverse(const Word* object, Query& query) {
  as<Traverse>(as<const Word*>(object[kType])[kTraverse])(object, visit, &query);
}

int visit(const Word* object, void* state) {
  Query& query = *static_cast<Query*>(state);
  const Word type = object[kType];
  if (type == query.dict_type || type == query.tuple_type) {
    // The collector doesn't list one that holds no container.
    if (object[kNext] == 0) traverse(object, query);
  } else if (has_foreign_destructor(query, type)) {
    query.sum += reinterpret_cast<Word>(object);
  }
  return 0;
}

const Word* next_of(const Word* object) {
  return as<const Word*>(object[kNext] & ~kLinkFlags) - kNext;
}

}  // namespace

// `last` was the last object to be frozen, so the head of their ring follows it.
extern "C" void coord_sum_compiled(const Word* last, void* query) {
  for (const Word* object = next_of(next_of(last)); object != last; object = next_of(object))
    traverse(object, *static_cast<Query*>(query));
}
