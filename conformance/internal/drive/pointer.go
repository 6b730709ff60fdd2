package drive

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// descend splits a JSON pointer (RFC 6901) after its first token.
func descend(pointer string) (token, rest string) {
	escaped, _, _ := strings.Cut(pointer[1:], "/")
	return jsontext.Pointer("/" + escaped).LastToken(), pointer[1+len(escaped):]
}

// at returns the value at a JSON pointer, or the zero Value.
func at(v acs.Value, pointer string) acs.Value {
	if pointer == "" {
		return v
	}
	token, rest := descend(pointer)
	for i, element := range v.Elements() {
		if strconv.Itoa(i) == token {
			return at(element, rest)
		}
	}
	return at(v.Get(token), rest)
}

// put returns v with the value at a JSON pointer replaced. It makes the objects
// on the way, and the zero Value removes a member.
func put(v acs.Value, pointer string, value acs.Value) acs.Value {
	if pointer == "" {
		return value
	}
	token, rest := descend(pointer)
	if v.Kind() != acs.Array {
		return v.With(token, put(v.Get(token), rest, value))
	}
	elements := Elements(v)
	for i, element := range elements {
		if strconv.Itoa(i) == token {
			elements[i] = put(element, rest, value)
		}
	}
	return JSON(slices.DeleteFunc(elements, acs.Value.IsZero))
}

// overwrite puts each member of edits at the pointer that is its name.
func overwrite(v, edits acs.Value) acs.Value {
	for pointer, value := range edits.Members() {
		if value.Kind() == acs.Null {
			value = acs.Value{}
		}
		v = put(v, pointer, value)
	}
	return v
}

// merge returns the object v with the members of others.
func merge(v acs.Value, others ...acs.Value) acs.Value {
	for _, other := range others {
		for name, member := range other.Members() {
			v = v.With(name, member)
		}
	}
	return v
}

// Names returns the names of an object's members, except some.
func Names(object acs.Value, except ...string) (names []string) {
	for name := range object.Members() {
		if !slices.Contains(except, name) {
			names = append(names, name)
		}
	}
	return names
}

// Elements returns the elements of an array.
func Elements(array acs.Value) (elements []acs.Value) {
	for _, element := range array.Elements() {
		elements = append(elements, element)
	}
	return elements
}

// holds reports whether list has this element.
func holds(list, element acs.Value) bool { return slices.Contains(Elements(list), element) }

// Object is a JSON object under construction.
type Object = map[string]any

// JSON returns the JSON form of v, or the zero Value if v holds an absent one.
func JSON(v any) acs.Value {
	value, _ := acs.Marshal(v)
	return value
}

// match yields the values at a JSON pointer in which "*" stands for every member
// or element, each with its own pointer. A value that is missing is yielded as
// the zero Value, provided that its parent is there.
func match(v acs.Value, pattern string) iter.Seq2[string, acs.Value] {
	return func(yield func(string, acs.Value) bool) { walk(v, "", pattern, yield) }
}

func walk(v acs.Value, here jsontext.Pointer, pattern string, yield func(string, acs.Value) bool) bool {
	if pattern == "" {
		return yield(string(here), v)
	}
	token, rest := descend(pattern)
	if token != "*" {
		return v.IsZero() || walk(v.Get(token), here.AppendToken(token), rest, yield)
	}
	for name, member := range v.Members() {
		if !walk(member, here.AppendToken(name), rest, yield) {
			return false
		}
	}
	for i, element := range v.Elements() {
		if !walk(element, here.AppendToken(strconv.Itoa(i)), rest, yield) {
			return false
		}
	}
	return true
}
