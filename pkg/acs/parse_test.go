package acs_test

import (
	"math"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var accepted = []struct{ input, want string }{
	{" {\"b\" : [ 1.0 , true ] ,\r\n\t\"a\" : null } ", `{"a":null,"b":[1,true]}`},
	{`{"a":1,"A":2}`, `{"A":2,"a":1}`},
	{`{"\ufb33":1,"\ud83d\ude00":2}`, "{\"😀\":2,\"\ufb33\":1}"},
	{`"\u0041\/\u000a\u001F\u007f<\u2028"`, "\"A/\\n\\u001f\x7f<\u2028\""},
	{`[-0,-0.0,1E2,1e21,1e-7,1e-999]`, `[0,0,100,1e+21,1e-7,0]`},
	{`[9007199254740991,9007199254740992,-9007199254740992]`, `[9007199254740991,9007199254740992,-9007199254740992]`},
	{`[9007199254740994,100000000000000000000]`, `[9007199254740994,100000000000000000000]`},
	{`[9007199254740993.0,9007199254740993e0,9007199254740993E0]`, `[9007199254740992,9007199254740992,9007199254740992]`},
	{`{"a!":1,"a":2,"a\"":3,"a\n":4,"a\u0001":5,"a\\":6,"aé":7,"a]":8}`, `{"a":2,"a\u0001":5,"a\n":4,"a!":1,"a\"":3,"a\\":6,"a]":8,"aé":7}`},
	{nested(acs.MaxDepth), nested(acs.MaxDepth)},
}

// refused gives the whole cause, so a message that quoted its input would differ.
var refused = []struct{ input, cause string }{
	{``, "the text is empty"},
	{" \n", "the text is empty"},
	{`{"a":1,"a":1}`, "duplicate object member name at byte 7"},
	{`[{"a":1,"\u0061":2}]`, "duplicate object member name at byte 8"},
	{"\"hunter\xff\"", "invalid UTF-8 at byte 7"},
	{"{\"\xc0\xaf\":1}", "invalid UTF-8 at byte 2"},
	{"\"\xed\xa0\x80\"", "invalid UTF-8 at byte 1"},
	{`"\ud800hunter2"`, "invalid surrogate pair at byte 1"},
	{`"\udc00\ud800"`, "invalid surrogate pair at byte 1"},
	{`"pw\uhunter2"`, "invalid escape sequence at byte 3"},
	{`"pw\hunter2"`, "invalid escape sequence at byte 3"},
	{"\"a\nb\"", "invalid character at byte 2"},
	{`{"pw":hunter2}`, "invalid character at byte 6"},
	{`{} hunter2`, "invalid character at byte 3"},
	{`{}{}`, "invalid character at byte 2"},
	{`[1,]`, "invalid character at byte 3"},
	{`{"b":1,"a":2,"b":3}`, "duplicate object member name at byte 13"},
	{`[1"a"]`, "invalid character at byte 2"},
	{`[01]`, "invalid character at byte 2"},
	{`NaN`, "invalid character at byte 0"},
	{`/**/1`, "invalid character at byte 0"},
	{`{1:2}`, "invalid character at byte 1"},
	{`{"a":[1`, "unexpected EOF at byte 7"},
}

func TestParse(t *testing.T) {
	for _, tt := range accepted {
		if got, err := acs.Parse([]byte(tt.input)); err != nil || got.String() != tt.want {
			t.Errorf("%s: got %s, %v; want %s", tt.input, got, err, tt.want)
		}
	}
}

func TestParseRefusesLooseJSON(t *testing.T) {
	for _, tt := range refused {
		got, err := acs.Parse([]byte(tt.input))
		want := "Parse error (-32700): not strict JSON: " + tt.cause
		if err == nil || err.Error() != want || !got.IsZero() {
			t.Errorf("%q: got %s, %v; want %s", tt.input, got, err, want)
		}
	}
	_, err := acs.Parse([]byte("\uFEFF{}"))
	wantRefusal(t, err, acs.CodeParseError, "byte order mark")
}

func TestParseRefusesLostNumbers(t *testing.T) {
	for _, number := range []string{
		"1e999", "-1e999", "1" + strings.Repeat("0", 400),
		"9007199254740993", "-9007199254740993", "4111111111111111111",
		"18446744073709551616",   // a double, but spelt 18446744073709552000
		"1000000000000000000000", // spelt 1e+21
	} {
		for _, input := range []string{number, `{"a":[0,` + number + `]}`} {
			_, err := acs.Parse([]byte(input))
			wantRefusal(t, err, acs.CodeParseError, "send it as a string")
			if err != nil && strings.Contains(err.Error(), number[:4]) {
				t.Errorf("%v quotes the number", err)
			}
		}
	}
}

func TestParseRefusesDepth(t *testing.T) {
	for _, input := range []string{nested(acs.MaxDepth + 1), strings.Repeat(`{"a":`, 100_000)} {
		_, err := acs.Parse([]byte(input))
		wantRefusal(t, err, acs.CodeInvalidRequest, "128 levels")
	}
}

func TestMarshalIsAsStrict(t *testing.T) {
	for _, v := range []any{int64(1<<53 + 1), math.NaN(), "\xff", acs.Value{}, []any{value(nested(acs.MaxDepth))}} {
		if got, err := acs.Marshal(v); err == nil {
			t.Errorf("%v: got %s, want an error", v, got)
		}
	}
}
