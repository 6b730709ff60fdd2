// Package relay carries other programs' JSON to a Guardian, and the Guardian's
// changes back. The hook and the MCP proxy both use it.
//
// A signed ACS envelope is stricter than the JSON that hosts and servers write. It
// cannot hold half a surrogate pair, an integer that a double would round, or more
// than the Guardian's size limit. So a [Document] has two forms: the JSON that is
// passed on, and a view of it that can be signed. The Guardian judges the view, and
// a [Patch] makes its changes in the JSON.
package relay

import (
	"bytes"
	"iter"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// A Document is one JSON value on its way past a Guardian. The zero Document is absent.
type Document struct {
	// JSON is what to pass on if the Guardian allows it.
	JSON jsontext.Value
	// View is what to send to the Guardian. It means the same as JSON, except that it
	// has an [acs.BigNumber] for each number that ACS cannot sign, and that
	// [Document.Send] leaves media out of it.
	View acs.Value

	// Unread is the value for [acs.MetadataUnread], or "" if the view lacks nothing.
	Unread string
	// Cut is true if [Document.Send] has shortened JSON. The caller must then pass on
	// JSON in place of the original, even if the Guardian allows it.
	Cut bool
	// Dropped is true if the cut took elements or members away. The marker at the end
	// of a long list is easy to miss, so the caller must also show [CutMarker] beside it.
	Dropped bool

	media []string // pairs of a stand-in in the view and the JSON string that it stands for
}

// Read returns the document for a JSON text. Half a surrogate pair, or a byte that
// is not UTF-8, becomes U+FFFD in both forms, since readers differ in what they make
// of one. All else that [acs.Parse] refuses is refused, with its error.
func Read(text []byte) (Document, error) {
	view, err := acs.Parse(text)
	if err == nil {
		return Document{JSON: text, View: view}, nil
	}
	text = rewrite(text, mendString)
	view, err = acs.Parse(rewrite(text, wrapNumber))
	if err != nil {
		return Document{}, err
	}
	return Document{JSON: text, View: view}, nil
}

// Get follows a path of member names down from a document that [Read] returned.
func (d Document) Get(path ...string) Document {
	found := Document{JSON: d.JSON, View: d.View.Get(path...)}
	if found.View.IsZero() {
		return Document{}
	}
	for _, want := range path {
		for name, value := range children(found.JSON) {
			if name == want {
				found.JSON = value
				break
			}
		}
	}
	return found
}

func mendString(_ string, literal jsontext.Value) []byte {
	if literal.Kind() != '"' || literal.IsValid() {
		return nil
	}
	return acs.Quote(unquote(literal)).Bytes()
}

func wrapNumber(_ string, literal jsontext.Value) []byte {
	if literal.Kind() != '0' {
		return nil
	}
	if _, err := acs.Parse(literal); err == nil {
		return nil
	}
	return acs.BigNumber(string(literal)).Bytes()
}

// bigNumber matches an [acs.BigNumber] in canonical JSON. Its groups are the quoted
// number, and the number.
var bigNumber = regexp.MustCompile(`\{"` + acs.BigNumberMember + `":("(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)")\}`)

// QuoteNumbers returns a view with each [acs.BigNumber] as a string of its digits,
// for places that take no object, such as a JSON-RPC id.
func QuoteNumbers(view acs.Value) acs.Value {
	quoted, _ := acs.Parse(bigNumber.ReplaceAll(view.Bytes(), []byte("$1"))) // absent if view is
	return quoted
}

// rewrite returns text with each name, string and number replaced by what edit
// returns for it, unless that is nil. A member's value comes with the member's name.
// Whatever follows a syntax error stays as it is.
func rewrite(text []byte, edit func(member string, literal jsontext.Value) []byte) []byte {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied, member := 0, ""
	for in.StackDepth() <= acs.MaxDepth {
		if kind := in.PeekKind(); kind != '"' && kind != '0' {
			if _, err := in.ReadToken(); err != nil {
				break
			}
			member = ""
			continue
		}
		literal, err := in.ReadValue()
		if err != nil {
			break
		}
		if edited := edit(member, literal); edited != nil {
			end := int(in.InputOffset())
			out = append(append(out, text[copied:end-len(literal)]...), edited...)
			copied = end
		}
		member = ""
		if container, count := in.StackIndex(in.StackDepth()); container == '{' && count%2 == 1 {
			member = unquote(literal)
		}
	}
	if copied == 0 {
		return text
	}
	return append(out, text[copied:]...)
}

// children yields the members of a valid object, or the elements of a valid array
// under their indexes, as they were written.
func children(container jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		in := jsontext.NewDecoder(bytes.NewBuffer(container))
		if _, err := in.ReadToken(); err != nil {
			return
		}
		for i := 0; ; i++ {
			name := strconv.Itoa(i)
			if container.Kind() == '{' {
				quoted, err := in.ReadValue()
				if err != nil {
					return
				}
				name = unquote(quoted)
			}
			value, err := in.ReadValue()
			end := int(in.InputOffset())
			if err != nil || !yield(name, container[end-len(value):end:end]) {
				return
			}
		}
	}
}

func unquote(literal jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, literal) // the error only reports a U+FFFD
	return string(text)
}
