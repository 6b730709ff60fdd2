package acs

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/rawjson"
)

// A Document is another program's JSON on its way past a Guardian, such as a call's
// arguments or a tool's output. The zero Document is absent.
//
// A signed envelope cannot hold half a surrogate pair, an integer that a double would
// round, or more than the Guardian's size limit. So a Document has two forms: the Guardian
// judges its View, and the changes that it demands are made in its JSON.
type Document struct {
	// JSON is what to pass on if the Guardian allows it.
	JSON jsontext.Value
	// View is what to send to the Guardian. It means the same as JSON, except that it
	// has a [BigNumber] for each number that ACS cannot sign, and that
	// [Document.Send] leaves media out of it.
	View Value

	// Unread is the value for [MetadataUnread], or "" if the view lacks nothing.
	Unread string
	// Cut is true if [Document.Send] has shortened JSON. The caller must then pass on
	// JSON in place of the original, even if the Guardian allows it.
	Cut bool
	// Dropped is true if the cut took elements or members away. The marker at the end
	// of a long list is easy to miss, so the caller must also show [CutMarker] beside it.
	Dropped bool

	media []string // pairs of a stand-in in the view and the JSON string that it stands for
}

// ReadDocument returns the document for a JSON text. Half a surrogate pair, or a byte that
// is not UTF-8, becomes U+FFFD in both forms, since readers differ in what they make
// of one. All else that [Parse] refuses is refused, with its error.
func ReadDocument(text []byte) (Document, error) {
	view, err := Parse(text)
	if err == nil {
		return Document{JSON: text, View: view}, nil
	}
	text = rewriteLiterals(text, mendString)
	view, err = Parse(rewriteLiterals(text, wrapNumber))
	if err != nil {
		return Document{}, err
	}
	return Document{JSON: text, View: view}, nil
}

// Document returns v as a document, whose two forms are the same.
func (v Value) Document() Document { return Document{JSON: v.Bytes(), View: v} }

// Get follows a path of member names down from a document that [ReadDocument] returned.
func (d Document) Get(path ...string) Document {
	found := Document{JSON: d.JSON, View: d.View.Get(path...)}
	if found.View.IsZero() {
		return Document{}
	}
	for _, name := range path {
		found.JSON = rawjson.Get(found.JSON, name)
	}
	return found
}

// ToolCall returns the payload of a [ToolCallRequest] whose arguments are the members
// of d. Any other value than an object becomes the one argument "input".
func (d Document) ToolCall(tool string) map[string]any {
	arguments := map[string]any{}
	for name, value := range d.View.Members() {
		arguments[name] = value
	}
	if d.View.Kind() != Object {
		arguments["input"] = d.View
	}
	return ToolCall(tool, arguments)
}

func mendString(_ string, literal jsontext.Value) []byte {
	if literal.Kind() != '"' || literal.IsValid() {
		return nil
	}
	return Quote(rawjson.Unquote(literal)).Bytes()
}

func wrapNumber(_ string, literal jsontext.Value) []byte {
	if literal.Kind() != '0' {
		return nil
	}
	if _, err := Parse(literal); err == nil {
		return nil
	}
	return BigNumber(string(literal)).Bytes()
}

// bigNumber matches a [BigNumber] in canonical JSON. Its groups are the quoted
// number, and the number.
var bigNumber = regexp.MustCompile(
	`\{"` + BigNumberMember + `":("(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)")\}`)

// QuoteNumbers returns v with each [BigNumber] as a string of its digits, for places
// that take no object, such as a JSON-RPC id.
func (v Value) QuoteNumbers() Value { return Value{bigNumber.ReplaceAllString(v.text, "$1")} }

// rewriteLiterals returns text with each name, string and number replaced by what edit
// returns for it, unless that is nil. A member's value comes with the member's name.
// Whatever follows a syntax error stays as it is.
func rewriteLiterals(text []byte, edit func(member string, literal jsontext.Value) []byte) []byte {
	in := rawjson.NewDecoder(text)
	var out []byte
	copied, member := 0, ""
	for in.StackDepth() <= MaxDepth {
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
			member = rawjson.Unquote(literal)
		}
	}
	if copied == 0 {
		return text
	}
	return append(out, text[copied:]...)
}

// BigNumberMember is the only member of a [BigNumber].
const BigNumberMember = "x_guardian_number"

// BigNumber returns what carries a JSON number that [Parse] refuses, such as a 64-bit
// id: an object with the number's text in a string. A signature covers each digit of
// it, and Guardian's rules see it as the number.
func BigNumber(literal string) Value { return Value{}.With(BigNumberMember, Quote(literal)) }

// BigNumber returns the text of the number that v carries, or "" if v is not what
// [BigNumber] returns for a number that needs it.
func (v Value) BigNumber() string {
	if !strings.HasPrefix(v.text, `{"`+BigNumberMember+`":"`) {
		return ""
	}
	literal := v.Get(BigNumberMember).Text()
	p := parser{in: []byte(literal)}
	isRefused := !p.literal() && p.refusal != nil && p.at == len(literal)
	if !isRefused || v != BigNumber(literal) {
		return ""
	}
	return literal
}
