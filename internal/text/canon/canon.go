// Package canon writes the JSON objects that every step needs straight in the
// canonical form of RFC 8785. Reflection, and then sorting, takes five times as long.
package canon

import (
	"cmp"
	"encoding/hex"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// An Object is a JSON object that is being written. Its members must be added in the order of
// their names, which must need no escape. An empty member is left out.
type Object struct {
	text []byte
	err  error
}

// Begin starts an object of about size bytes.
func Begin(size int) Object { return Object{text: append(make([]byte, 0, size), '{')} }

// End returns the object, or the first error that adding a member met.
func (o *Object) End() ([]byte, error) { return append(o.text, '}'), o.err }

// Fail makes End return err, unless that is nil.
func (o *Object) Fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *Object) name(name string) []byte {
	if len(o.text) > 1 {
		o.text = append(o.text, ',')
	}
	return append(append(append(o.text, '"'), name...), '"', ':')
}

// Raw adds a member that is canonical JSON already.
func (o *Object) Raw(name, json string) {
	if json != "" {
		o.text = append(o.name(name), json...)
	}
}

// Text adds a string, which must be valid UTF-8.
func (o *Object) Text(name, text string) {
	if text != "" {
		o.Required(name, text)
	}
}

// Required adds a string even if it is empty.
func (o *Object) Required(name, text string) {
	o.text = o.name(name)
	o.quote(text)
}

// Texts adds an array of strings.
func (o *Object) Texts(name string, texts []string) {
	if len(texts) == 0 {
		return
	}
	o.text = append(o.name(name), '[')
	for _, text := range texts {
		o.quote(text)
		o.text = append(o.text, ',')
	}
	o.text[len(o.text)-1] = ']'
}

func (o *Object) quote(text string) {
	var err error
	if o.text, err = jsontext.AppendQuote(o.text, text); err != nil {
		o.Fail(err)
	}
}

// Hex adds bytes as a string of lower-case hexadecimal digits.
func (o *Object) Hex(name string, data []byte) {
	if len(data) > 0 {
		o.text = append(hex.AppendEncode(append(o.name(name), '"'), data), '"')
	}
}

// Int adds a number, which a double must be able to hold.
func (o *Object) Int(name string, n int64) {
	if n != 0 {
		o.text = strconv.AppendInt(o.name(name), n, 10)
	}
}

// Bool adds a member if it is true.
func (o *Object) Bool(name string, is bool) {
	if is {
		o.Raw(name, "true")
	}
}
