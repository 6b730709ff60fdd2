package acs

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Value is a JSON value in the canonical form of RFC 8785, read in place.
// It is immutable, and two Values are == exactly when they mean the same.
//
// The zero Value stands for an absent one. Asking a Value for what it does not
// hold gives a zero result, so lookups chain without checks.
type Value struct {
	// text is valid canonical JSON. Everything in this file relies on that:
	// there is no white space, and each string has one spelling.
	text string
}

// A Kind is one of JSON's types.
type Kind string

// The kinds of [Value].
const (
	Absent Kind = ""
	Null   Kind = "null"
	Bool   Kind = "boolean"
	Number Kind = "number"
	String Kind = "string"
	Array  Kind = "array"
	Object Kind = "object"
)

// Quote returns the JSON string for s. Invalid UTF-8 becomes U+FFFD.
func Quote(s string) Value {
	buffer := slices.Grow(make([]byte, 0, 128), len(s)+2) // a short one stays on the stack
	quoted, _ := jsontext.AppendQuote(buffer, s)          // the error only reports that replacement
	return Value{string(quoted)}
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.text == "" {
		return Absent
	}
	switch v.text[0] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	}
	return Number
}

// IsZero reports whether v is absent.
func (v Value) IsZero() bool { return v.text == "" }

// String returns v as JSON.
func (v Value) String() string { return v.text }

// Bytes returns a copy of v as JSON.
func (v Value) Bytes() []byte { return []byte(v.text) }

// Text returns the content of a string. The result is a copy, so keeping it
// does not keep the document around v.
func (v Value) Text() string { return strings.Clone(v.sharedText()) }

// sharedText is Text without the copy.
func (v Value) sharedText() string {
	if v.Kind() != String {
		return ""
	}
	return unquote(v.text)
}

// Float returns the value of a number.
func (v Value) Float() float64 {
	if v.Kind() != Number {
		return 0
	}
	f, _ := strconv.ParseFloat(v.text, 64) // canonical numbers always parse
	return f
}

// Decode stores v in what out points to. Member names are case-sensitive.
func (v Value) Decode(out any) error { return json.Unmarshal(v.Bytes(), out) }

// Any returns v as maps, slices, strings, float64s, bools and nil.
func (v Value) Any() any {
	var out any
	_ = v.Decode(&out) // fails only for an absent value, which is nil
	return out
}

// Get follows a path of member names down from v.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		v = v.member(name)
	}
	return v
}

func (v Value) member(want string) Value {
	if v.Kind() != Object {
		return Value{}
	}
	for rest := v.text[1:]; len(rest) > 1; {
		n := stringLen(rest)
		name := unquote(rest[:n])
		// UTF-8 and UTF-16 agree on the order of ASCII.
		if name != "" && want != "" && want[0] < utf8.RuneSelf && name[0] > want[0] {
			break
		}
		var member string
		member, rest = next(rest[n+1:])
		if name == want {
			return Value{member}
		}
	}
	return Value{}
}

// Members yields the members of an object in canonical order.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for rest := v.text[1:]; len(rest) > 1; {
			name := rest[:stringLen(rest)]
			member, following := next(rest[len(name)+1:])
			rest = following
			if !yield(unquote(name), Value{member}) {
				return
			}
		}
	}
}

// Elements yields the elements of an array.
func (v Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i, rest := 0, v.text[1:]; len(rest) > 1; i++ {
			var element string
			element, rest = next(rest)
			if !yield(i, Value{element}) {
				return
			}
		}
	}
}

// Strings yields every string in v at any depth, member names included.
func (v Value) Strings() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, quoted := range v.quoted() {
			if !yield(unquote(quoted)) {
				return
			}
		}
	}
}

// Rewrite returns v with each string value replaced by what edit returns for
// it. Member names stay as they are.
func (v Value) Rewrite(edit func(string) string) Value {
	var out strings.Builder
	copied := 0
	for start, quoted := range v.quoted() {
		end := start + len(quoted)
		if strings.HasPrefix(v.text[end:], ":") {
			continue
		}
		old := unquote(quoted)
		if edited := edit(old); edited != old {
			out.WriteString(v.text[copied:start])
			out.WriteString(Quote(edited).text)
			copied = end
		}
	}
	if copied == 0 {
		return v
	}
	out.WriteString(v.text[copied:])
	return Value{out.String()}
}

// With returns the object v with the named member set, or removed if member is
// the zero Value. A v that is not an object counts as an empty one.
func (v Value) With(name string, member Value) Value {
	if v.Kind() != Object {
		v.text = "{}"
	}
	var scratch [64]byte
	quoted, _ := jsontext.AppendQuote(scratch[:0], name) // as in Quote
	return slotIn(v.text, 0, string(quoted)).fill(string(quoted), member)
}

// A slot is the place in a document where a member is, or would be.
type slot struct {
	before, after string // the rest of the document, less the commas beside the member
	member        Value
}

// slotIn finds a name in the object that starts at document[start]. It reads no
// further than that member.
func slotIn(document string, start int, quoted string) slot {
	s := slot{before: document[:start+1], after: document[start+1:]}
	for s.after[0] != '}' && s.member.IsZero() {
		n := stringLen(s.after)
		order := compareNames(s.after[:n], quoted)
		if order > 0 {
			break
		}
		member, _ := next(s.after[n+1:])
		s.after = s.after[n+1+len(member):]
		if order == 0 {
			s.member = Value{member}
		} else {
			s.before = document[:len(document)-len(s.after)]
		}
		s.after = strings.TrimPrefix(s.after, ",")
	}
	return s
}

// fill returns the document with another member in the slot, or with none.
func (s slot) fill(quoted string, member Value) Value {
	if member.IsZero() {
		return Value{s.before + s.separator() + s.after}
	}
	left, right := s.commas()
	return Value{s.before + left + quoted + ":" + member.text + right + s.after}
}

// separator returns the comma between the neighbours of an empty slot, if it has two.
func (s slot) separator() string {
	if left, right := s.commas(); left != "" && right != "" {
		return ","
	}
	return ""
}

// commas returns the commas that a member in the slot needs before and after it.
func (s slot) commas() (left, right string) {
	if !strings.HasSuffix(s.before, "{") {
		left = ","
	}
	if !strings.HasPrefix(s.after, "}") {
		right = ","
	}
	return left, right
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.IsZero() {
		return nil, errors.New("an absent value has no JSON form")
	}
	return v.Bytes(), nil
}

// UnmarshalJSON implements json.Unmarshaler by calling [Parse].
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = Parse(data)
	return err
}

// quoted yields each string literal in v with its offset.
func (v Value) quoted() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; i < len(v.text); i++ {
			if v.text[i] != '"' {
				continue
			}
			n := stringLen(v.text[i:])
			if !yield(i, v.text[i:i+n]) {
				return
			}
			i += n - 1
		}
	}
}

// next splits the inside of an object or array after its first name or value,
// dropping the punctuation that follows it.
func next(s string) (first, rest string) {
	for i, depth := 0, 0; ; i++ {
		switch s[i] {
		case '"':
			i += stringLen(s[i:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return s[:i], ""
			}
		case ',', ':':
			if depth == 0 {
				return s[:i], s[i+1:]
			}
		}
	}
}

// stringLen returns the length of the string literal that s starts with.
func stringLen(s string) int {
	for end := 1; ; end++ {
		end += strings.IndexByte(s[end:], '"')
		if s[end-1] != '\\' || (end-len(strings.TrimRight(s[:end], `\`)))%2 == 0 {
			return end + 1
		}
	}
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted) // canonical strings are valid
	return string(text)
}

// compareNames orders two canonical strings by their UTF-16 code units (RFC 8785,
// 3.2.3). It reads no further than their first difference.
func compareNames[T string | []byte](a, b T) int {
	for i, j := 1, 1; ; {
		x, y := rune(a[i]), rune(b[j])
		m, n := 1, 1
		if !plain[x] || !plain[y] {
			x, m = rank(a[i:])
			y, n = rank(b[j:])
		}
		if x != y || x < 0 {
			return cmp.Compare(x, y)
		}
		i, j = i+m, j+n
	}
}

// rank returns where the first character of what is left of a canonical string
// stands in that order, and its width. The closing quote comes before all.
func rank[T string | []byte](rest T) (place rune, width int) {
	switch {
	case rest[0] == '"':
		return -1, 1
	case rest[0] == '\\' && rest[1] == 'u':
		control, _ := strconv.ParseInt(string(rest[2:6]), 16, 32)
		return rune(control), 6
	case rest[0] == '\\':
		return rune("\b\f\n\r\t\"\\"[strings.IndexByte(`bfnrt"\`, rest[1])]), 2
	}
	r, width := utf8.DecodeRuneInString(string(rest[:min(len(rest), utf8.UTFMax)]))
	if 0xE000 <= r && r <= 0xFFFF {
		r += utf8.MaxRune // these follow the surrogates, with which UTF-16 writes all higher ones
	}
	return r, width
}
