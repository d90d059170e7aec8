// coord-heap.so: finds the compiled objects that Python's frozen heap refers to, so that
// coord_exit.py can tell whether a test has left a new one there. Python itself would write to each
// object that it looks at, and so copy all of a fork server's memory.
//
// It knows the layout of CPython 3.8 to 3.14 with the GIL, and is loaded into no other.
#include <array>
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
  Word* known;  // A hash table of addresses.
  std::size_t slots;
  Word learns;   // Whether the others join the table, as long as that leaves it half empty.
  Word unknown;  // The answer: how often it met another.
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

void look_up(Query& query, Word address) {
  std::size_t slot = address / sizeof(Word) % query.slots;
  for (; query.known[slot] != 0; slot = (slot + 1) % query.slots) {
    if (query.known[slot] == address) return;
  }
  if (++query.unknown < query.slots / 2 && query.learns != 0) query.known[slot] = address;
}

// Most of the time goes into waiting for memory, so an object is looked at a while after it is met.
class Walk {
 public:
  explicit Walk(Query& query) : query_(query) {}

  void traverse(const Word* object) {
    as<Traverse>(as<const Word*>(object[kType])[kTraverse])(object, meet, this);
  }

  void finish() {
    for (std::size_t quiet = 0; quiet < kDelay;) quiet = pass(nullptr) ? 0 : quiet + 1;
  }

 private:
  static constexpr std::size_t kDelay = 32;

  static int meet(const Word* object, void* walk) {
    __builtin_prefetch(object + kType);
    static_cast<Walk*>(walk)->pass(object);
    return 0;
  }

  // Takes the place of the oldest. False if there was none.
  bool pass(const Word* object) {
    const Word*& place = met_[turn_++ % kDelay];
    const Word* const oldest = place;
    place = object;
    if (oldest != nullptr) look_at(oldest);
    return oldest != nullptr;
  }

  void look_at(const Word* object) {
    const Word type = object[kType];
    if (type == query_.dict_type || type == query_.tuple_type) {
      // The collector doesn't list one that holds no container.
      if (object[kNext] == 0) traverse(object);
      return;
    }
    Word& known = harmless_[type / sizeof(Word) % kTypesKept];
    if (known == type) return;
    if (has_foreign_destructor(query_, type)) {
      look_up(query_, reinterpret_cast<Word>(object));
    } else {
      known = type;
    }
  }

  static constexpr std::size_t kTypesKept = 251;

  Query& query_;
  std::array<const Word*, kDelay> met_{};
  std::size_t turn_ = 0;
  std::array<Word, kTypesKept> harmless_{};
};

const Word* next_of(const Word* object) {
  return as<const Word*>(object[kNext] & ~kLinkFlags) - kNext;
}

}  // namespace

// `last` was the last object to be frozen, so the head of their ring follows it.
extern "C" void coord_find_compiled(const Word* last, void* query) {
  Walk walk(*static_cast<Query*>(query));
  for (const Word* object = next_of(next_of(last)); object != last; object = next_of(object)) {
    __builtin_prefetch(next_of(object) + kNext);
    walk.traverse(object);
  }
  walk.finish();
}
