package rawjson_test

import (
	"fmt"
	"testing"

	"github.com/guardian/guardian/internal/text/rawjson"
)

func TestChildren(t *testing.T) {
	for text, want := range map[string]string{
		` {"b": 1.50, "\u0061": [ 1 ]}`: `b=1.50;a=[ 1 ];`,
		`{"a":1,"a":"\ud83d"}`:          `a=1;a="\ud83d";`,
		`{"a":1,"b":{"cut":`:            `a=1;`,
		`["x", null]`:                   `0="x";1=null;`,
		`"a" "b"`:                       ``,
		``:                              ``,
	} {
		got := ""
		for name, value := range rawjson.Children([]byte(text)) {
			got += fmt.Sprintf("%s=%s;", name, value)
		}
		if got != want {
			t.Errorf("%s has the children %s, want %s", text, got, want)
		}
	}
}

func TestWith(t *testing.T) {
	const object = `{"z": 1.50, "a": 2}`
	for _, c := range []struct {
		object, name string
		value        []byte
		want         string
	}{
		{object, "z", []byte("0"), `{"z":0,"a":2}`},
		{object, "b", []byte("0"), `{"z":1.50,"a":2,"b":0}`},
		{object, "a", nil, `{"z":1.50}`},
		{"", "a", []byte("0"), `{"a":0}`},
	} {
		if got := rawjson.With([]byte(c.object), c.name, c.value); string(got) != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
