// Package rawjson reads and edits JSON as it was written: members keep their order,
// and values their spelling. It checks nothing, and reads up to the first syntax error.
package rawjson

import (
	"bytes"
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// NewDecoder returns a decoder that accepts repeated names and invalid UTF-8.
func NewDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), Lenient...)
}

// Lenient holds the options of [NewDecoder].
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Children yields the members of an object by name, or the elements of an array by index.
func Children(container jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		in := NewDecoder(container)
		open, _ := in.ReadToken() // after an error its kind is invalid
		kind := open.Kind()
		for i := 0; kind == '{' || kind == '['; i++ {
			name := strconv.Itoa(i)
			if kind == '{' {
				quoted, err := in.ReadValue()
				if err != nil {
					return
				}
				name = Unquote(quoted)
			}
			value, err := in.ReadValue()
			end := int(in.InputOffset())
			if err != nil || !yield(name, container[end-len(value):end:end]) {
				return
			}
		}
	}
}

// Get returns the first child of that name, or nil.
func Get(container jsontext.Value, want string) jsontext.Value {
	for name, value := range Children(container) {
		if name == want {
			return value
		}
	}
	return nil
}

// With returns an object with one member replaced in place, added at the end, or
// removed if value is nil. No text at all counts as an empty object.
func With(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	out := Builder{IsObject: true}
	for other, member := range Children(object) {
		if other == name {
			member, value = value, nil
		}
		out.Add(other, member)
	}
	out.Add(name, value)
	return out.Value()
}

// A Builder makes an array, or an object if IsObject is set.
type Builder struct {
	IsObject bool
	children [][]byte
}

// Add appends a child, unless value is nil. An array ignores the name.
func (b *Builder) Add(name string, value jsontext.Value) {
	if value == nil {
		return
	}
	if b.IsObject {
		quoted, _ := jsontext.AppendQuote(nil, name) // the error only reports a U+FFFD
		value = slices.Concat(quoted, []byte(":"), value)
	}
	b.children = append(b.children, value)
}

// Value returns the object or the array.
func (b *Builder) Value() jsontext.Value {
	brackets := []byte("[]")
	if b.IsObject {
		brackets = []byte("{}")
	}
	return slices.Concat(brackets[:1], bytes.Join(b.children, []byte(",")), brackets[1:])
}

// Unquote returns the text of a string literal. What is not UTF-8 becomes U+FFFD.
func Unquote(literal jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, literal) // the error only reports that replacement
	return string(text)
}
