package yamlfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// A Node is a value in a [File]. A nil Node stands for an absent one, and reads
// as empty. Reading a Node as what it is not adds an error to its file.
type Node struct {
	file         *File
	line, column int
	kind         kind
	text         string  // a scalar as it was written, less quotes
	value        any     // the same with its YAML type
	children     []*Node // a list's items; a mapping's keys and values in turn
	size         int
}

func (n *Node) add(children ...*Node) {
	for _, child := range children {
		n.children = append(n.children, child)
		n.size += child.size
	}
}

// Problem returns a message about n with its place.
func (n *Node) Problem(format string, args ...any) *Error {
	return &Error{n.file.Name, n.line, n.column, fmt.Sprintf(format, args...)}
}

// Errorf adds an error at n to its file.
func (n *Node) Errorf(format string, args ...any) { n.file.errorf(n.line, n.column, format, args...) }

// At returns the place of the offset'th character of a scalar, for errors.
func (n *Node) At(offset int) *Node {
	text := []rune(n.text)
	// Folding changes the white space and quoting adds characters, so the text
	// is only a subsequence of the source. Follow it there.
	rest := slices.DeleteFunc(text[:min(max(offset, 0)+1, len(text))], func(r rune) bool { return r <= ' ' })
	for i, line := range strings.Split(n.file.Text, "\n") {
		for j, r := range []rune(line) {
			if len(rest) == 0 || i+1 < n.line || i+1 == n.line && j+1 < n.column || r != rest[0] {
				continue
			}
			rest = rest[1:]
			if len(rest) == 0 {
				return &Node{file: n.file, line: i + 1, column: j + 1}
			}
		}
	}
	return n
}

// IsEmpty reports whether n is absent or was left without a value.
func (n *Node) IsEmpty() bool { return n == nil || n.kind == null }

// Text returns a scalar as it was written.
func (n *Node) Text() string {
	switch {
	case n == nil:
		return ""
	case n.kind == null || n.kind == scalar && strings.TrimSpace(n.text) == "":
		n.Errorf("the value is missing; give one or remove the key")
	case n.kind != scalar:
		n.Errorf("expected one value, not a list or a mapping; put it in quotes if it is text")
	}
	return n.text
}

// OneOf returns which of choices a scalar is, in any letter case. If it is
// none, the error calls it what.
func OneOf[T ~string](n *Node, what string, choices ...T) T {
	text := n.Text()
	for _, choice := range choices {
		if fold(text) == fold(string(choice)) {
			return choice
		}
	}
	if text != "" {
		n.Errorf("unknown %s %q; %s", what, text, Suggest(text, choices))
	}
	return ""
}

// fold makes data-dir, DATA_DIR and dataDir the same name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Suggest returns the remedy for a name that is none of choices.
func Suggest[T ~string](name string, choices []T) string {
	if nearest, ok := Nearest(name, choices); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "use one of " + strings.Join(names, ", ")
}

// Nearest returns the choice that name may be a misspelling of.
func Nearest[T ~string](name string, choices []T) (nearest T, ok bool) {
	least := len(name)/4 + 2
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(fold(name), fold(string(choice))); distance < least {
			nearest, least = choice, distance
		}
	}
	return nearest, nearest != ""
}

// List returns the items of a list. Any other value is a list of itself.
func (n *Node) List() []*Node {
	switch {
	case n.IsEmpty():
		return nil
	case n.kind == list:
		return n.children
	}
	return []*Node{n}
}

// Some is [Node.List] for a key that makes no sense with nothing in it.
func (n *Node) Some() []*Node {
	if n != nil && len(n.List()) == 0 {
		n.Errorf("the list is empty; fill it or remove the key")
	}
	return n.List()
}

// Texts returns the scalars in [Node.Some].
func (n *Node) Texts() (texts []string) {
	for _, item := range n.Some() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Pairs yields the keys and values of a mapping, in order.
func (n *Node) Pairs() iter.Seq2[*Node, *Node] {
	return func(yield func(*Node, *Node) bool) {
		if n.IsEmpty() {
			return
		}
		if n.kind != mapping {
			n.Errorf("expected keys with values, as in `key: value`")
			return
		}
		for pair := range slices.Chunk(n.children, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// Fields returns the values of a mapping that may have only the known keys, in
// any letter case. A key that ends in "!" is required.
func (n *Node) Fields(known ...string) map[string]*Node {
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = strings.TrimSuffix(name, "!")
	}
	fields, misspelt := map[string]*Node{}, false
	for key, value := range n.Pairs() {
		switch name := OneOf(key, "key", names...); {
		case name == "":
			misspelt = true
		case fields[name] != nil:
			key.Errorf("%q appears twice; remove one", name)
		default:
			fields[name] = value
		}
	}
	// A misspelt key or a value of another kind has been reported already.
	mayLackKeys := !misspelt && n != nil && (n.kind == mapping || n.kind == null)
	for i, name := range names {
		if mayLackKeys && name != known[i] && fields[name] == nil {
			n.Errorf("the key %q is missing", name)
		}
	}
	return fields
}

// Any returns n as the maps, slices and scalars of JSON.
func (n *Node) Any() any {
	switch {
	case n == nil:
		return nil
	case n.kind == list:
		items := make([]any, len(n.children))
		for i, item := range n.children {
			items[i] = item.Any()
		}
		return items
	case n.kind == mapping:
		members := map[string]any{}
		for key, value := range n.Pairs() {
			members[key.text] = value.Any()
		}
		return members
	}
	return n.value
}
