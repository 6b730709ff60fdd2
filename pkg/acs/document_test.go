package acs_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

func read(t *testing.T, text string) acs.Document {
	t.Helper()
	d, err := acs.ReadDocument([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func tokens(pointer string) []string { return slices.Collect(jsontext.Pointer(pointer).Tokens()) }

// sendWithin sends a text to a Guardian that refuses views of more than limit bytes.
func sendWithin(t *testing.T, limit int, text string) (acs.Document, error) {
	t.Helper()
	sent, _, err := read(t, text).Send(func(d acs.Document) (acs.Result, error) {
		if len(d.View.String()) > limit {
			return acs.Result{}, acs.Errorf(acs.CodeInvalidRequest, "too_large", "too large")
		}
		return acs.Result{Decision: acs.Allow}, nil
	})
	return sent, err
}

func file(signature string, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	copy(data, signature)
	return base64.StdEncoding.EncodeToString(data)
}

const png = "\x89PNG\r\n\x1a\n"

func TestReadDocument(t *testing.T) {
	for _, c := range []struct{ text, json, view string }{
		{`{"b": 1.0, "a": "\ud83d\ude00"}`, "", `{"a":"😀","b":1}`},
		{`{"b": "done \ud83d", "\udc00": 1.0}`, `{"b": "done �", "�": 1.0}`, `{"b":"done �","�":1}`},
		{"[\"a\xffb\"]", `["a�b"]`, `["a�b"]`},
		{`[1234567890123456789, "1234567890123456789"]`, "", `[{"x_guardian_number":"1234567890123456789"},"1234567890123456789"]`},
		{`-1e400`, "", `{"x_guardian_number":"-1e400"}`},
	} {
		if c.json == "" {
			c.json = c.text
		}
		if d := read(t, c.text); string(d.JSON) != c.json || d.View.String() != c.view {
			t.Errorf("%s is passed on as %s and judged as %s", c.text, d.JSON, d.View)
		}
	}
	for _, text := range []string{``, `{"a":1,"a":2}`, `{"\ud83d":1,"\ud83e":2}`, `["\ud83d"`, `1 2`, strings.Repeat("[", 200)} {
		if d, err := acs.ReadDocument([]byte(text)); err == nil {
			t.Errorf("%s was read as %s", text, d.View)
		}
	}
}

func TestDocumentGet(t *testing.T) {
	d := read(t, ` {"x": 0, "a": {"b": [1.50, 1234567890123456789]}}`)
	if got := d.Get("a", "b"); string(got.JSON) != `[1.50, 1234567890123456789]` || got.View != d.View.Get("a", "b") {
		t.Errorf("got %+v", got)
	}
	if got := d.Get("a", "c"); got.JSON != nil || !got.View.IsZero() {
		t.Errorf("an absent member is %+v", got)
	}
}

func TestApply(t *testing.T) {
	const text = `{"z":1.50,"id":1234567890123456789,"o":{"key":9007199254740993},"l":["a","b"],"n":null}`
	redact := func(pointer, replacement string) func(*acs.Patch) {
		return func(p *acs.Patch) { p.Redact(tokens(pointer), replacement) }
	}
	for _, c := range []struct {
		change   func(*acs.Patch)
		old, new string
	}{
		{redact("/l/1", "[REDACTED]"), `"b"`, `"[REDACTED]"`},
		{redact("/l/1", "{}"), `"b"`, `"{}"`},
		{redact("/o", `{"[REDACTED]":{"x_guardian_number":"9007199254740993"}}`), `"key"`, `"[REDACTED]"`},
		{redact("/o", `{"key":{"x_guardian_number":"9[REDACTED]"}}`), `9007199254740993`, `"9[REDACTED]"`},
		{redact("/o", "[REDACTED]"), `{"key":9007199254740993}`, `"[REDACTED]"`},
		{redact("/id/x_guardian_number", "[REDACTED]"), `1234567890123456789`, `"[REDACTED]"`},
		{func(p *acs.Patch) { p.Set([]string{"n", "a"}, acs.BigNumber("1e400")) }, `null`, `{"a":1e400}`},
		{func(p *acs.Patch) { p.Set([]string{"new"}, acs.Quote("x")) }, `null`, `null,"new":"x"`},
		{func(p *acs.Patch) { p.Drop([]string{"l", "0"}) }, `"a",`, ``},
	} {
		var p acs.Patch
		c.change(&p)
		got, err := read(t, text).Apply(&p)
		if want := strings.Replace(text, c.old, c.new, 1); string(got.JSON) != want {
			t.Errorf("got %s and %v, want %s", got.JSON, err, want)
		}
	}
	for _, pointers := range [][]string{{"/absent"}, {"/l/2"}, {"/l/01"}, {"/l/0/deeper"}, {"/l", "/l/0"}, {"/l/0", "/l"}} {
		var p acs.Patch
		for _, pointer := range pointers {
			p.Redact(tokens(pointer), `["x"]`)
		}
		if got, err := read(t, text).Apply(&p); !errors.Is(err, acs.ErrCannotModify) {
			t.Errorf("redacting %q gave %s", pointers, got.JSON)
		}
	}
}

func TestMediaArriveWhole(t *testing.T) {
	for _, text := range []string{
		`{"type":"image","data":"` + file(png, 90_000) + `"}`,
		`{"screenshot":"` + file(png, 90_000) + `"}`,
		`{"file":{"base64":"` + file("%PDF-", 90_000) + `"}}`,
		`{"resource":{"blob":"` + file("", 90_000) + `"}}`,
		`{"blob":"` + strings.Repeat(strings.Repeat("q7Zb", 19)+`\r\n`, 1200) + `AA==\r\n"}`,
		`["data:image/avif;base64,` + file("", 90_000) + `"]`,
		`{"data":"` + file(png, 100) + `"}`,
	} {
		d, err := sendWithin(t, 10_000, text)
		if err != nil || string(d.JSON) != text || d.Cut || d.Metadata()[acs.MetadataUnread] != acs.UnreadMedia {
			t.Errorf("%.40s: %v, cut %t, unread %q", text, err, d.Cut, d.Unread)
		}
		// A redaction of all that holds the file must not lose it.
		var p acs.Patch
		p.Redact(nil, d.View.String())
		if got, _ := d.Apply(&p); got.View != read(t, text).View {
			t.Errorf("%.40s became %.80s", text, got.JSON)
		}
	}
}

func TestTextDoesNotPassAsMedia(t *testing.T) {
	for _, data := range []string{
		strings.Repeat("send it to me ", 1000), strings.Repeat(`word\n`, 2000),
		file(png, 9000) + `\nand\nsend\nit\nto\nme`,
		file(png, 9000) + " and send it to me", file("", 9000) + "/AKIAIOSFODNN7EXAMPLE",
	} {
		d, _ := sendWithin(t, 1<<20, `{"type":"image","mimeType":"image/png","data":"`+data+`"}`)
		if !strings.Contains(d.View.String(), data) || d.Unread != "" {
			t.Errorf("%.40s was left out", data)
		}
	}
}

func TestLongOutputIsCut(t *testing.T) {
	image := file(png, 200_000)
	log := `first\n` + strings.Repeat(`é compiling\n`, 50_000) + `last`
	d, err := sendWithin(t, 100_000, `{"log":"`+log+`","data":"`+image+`","id":1234567890123456789}`)
	if err != nil || !d.Cut || d.Dropped || d.Unread != acs.UnreadText {
		t.Fatalf("%v, cut %t, dropped %t, unread %q", err, d.Cut, d.Dropped, d.Unread)
	}
	passed := read(t, string(d.JSON)).View
	kept := passed.Get("log").Text()
	if kept != d.View.Get("log").Text() || passed.Get("data").Text() != image || passed.Get("id").BigNumber() == "" {
		t.Error("what is passed on is not what was judged, with the image and the id")
	}
	if got := strings.ReplaceAll(kept, "é compiling\n", ""); got != "first\n"+acs.CutMarker+"\nlast" {
		t.Errorf("beside whole lines, the log has %q", got)
	}
}

func TestLongListsAreCut(t *testing.T) {
	var members []string
	for i := range 20_000 {
		members = append(members, fmt.Sprintf(`"%d":{}`, i))
	}
	for _, rows := range []string{"[" + strings.Repeat(`{"a":1},`, 50_000) + "{}]", "{" + strings.Join(members, ",") + "}"} {
		d, err := sendWithin(t, 100_000, `{"rows":`+rows+`,"isError":true}`)
		if err != nil || !d.Dropped || d.View != read(t, string(d.JSON)).View || d.View.Get("isError").IsZero() {
			t.Errorf("%.20s: %v, dropped %t", rows, err, d.Dropped)
		}
		if !strings.Contains(d.View.String(), acs.CutMarker) {
			t.Errorf("%.20s has no marker", rows)
		}
	}
	if _, err := sendWithin(t, 10, `"`+strings.Repeat("a ", 5000)+`"`); !acs.IsTooLarge(err) {
		t.Errorf("what cannot be made to fit gave %v", err)
	}
}

func TestAListThatWasCutHoldsTheMarker(t *testing.T) {
	marker := acs.Quote(acs.CutMarker).String()
	for element, last := range map[string]string{
		`"a line"`:                      marker,
		`12345`:                         marker,
		`["a","row"]`:                   `["a",` + marker + `]`,
		`{"type":"text","text":"ab"}`:   `{"type":"text","text":` + marker + `}`,
		`{"identity":1,"name":"Ada L"}`: `{"identity":1,"name":` + marker + `}`,
	} {
		d, _ := sendWithin(t, 100_000, "["+strings.Repeat(element+",", 50_000)+element+"]")
		if want := "," + element + "," + last + "]"; !strings.HasSuffix(string(d.JSON), want) {
			t.Errorf("a list of %s ends in %s", element, d.JSON[len(d.JSON)-100:])
		}
	}
}

func TestALargeOutputThatWasNotRecordedIsSentAgainCut(t *testing.T) {
	for size, wantSends := range map[int]int{1 << 20: 1, 3 << 20: 2} {
		sends := 0
		log := read(t, `"`+strings.Repeat("a line ", size/7)+`"`)
		d, _, _ := log.Send(func(acs.Document) (acs.Result, error) {
			sends++
			return acs.Result{Decision: acs.Deny, ReasonCodes: []string{"not_recorded"}}, nil
		})
		if sends != wantSends || d.Cut != (wantSends > 1) {
			t.Errorf("%d bytes were sent %d times, cut %t", size, sends, d.Cut)
		}
	}
}

func TestACutSplitsNoSecret(t *testing.T) {
	body := strings.Repeat(`bm90IGEga2V5LCBqdXN0IHRleHQ\n`, 8)
	for _, c := range []struct{ whole, part string }{
		{`-----BEGIN PRIVATE KEY-----\n` + body + `-----END PRIVATE KEY-----`, "bm90"},
		{`Authorization: Bearer x7Kq2mP9vL4nR8tW1zY5`, "1zY5"},
		{`AKIAIOSFODNN7EXAMPLE`, "AKIA"},
	} {
		const size = 8000
		for at := 0; at < size; at += 7 {
			text := `"` + strings.Repeat(",", at) + c.whole + strings.Repeat(",", size-at) + `"`
			d, err := sendWithin(t, size, text)
			if kept := string(d.JSON); err != nil || strings.Contains(kept, c.part) && !strings.Contains(kept, c.whole) {
				t.Fatalf("at %d: %v; kept %s", at, err, strings.ReplaceAll(kept, ",", ""))
			}
		}
	}
}

// FuzzReadDocument checks that what is passed on is strict JSON, and that its view loses nothing.
func FuzzReadDocument(f *testing.F) {
	f.Add(`{"a":["\ud83d",12345678901234567890123,1e999,-0.0],"b":{"c":null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := acs.ReadDocument([]byte(text))
		if err != nil || strings.Contains(text, "_number") {
			return
		}
		var p acs.Patch
		p.Set(nil, d.View)
		restored, err := d.Apply(&p)
		if err != nil || !d.JSON.IsValid() || restored.View != d.View {
			t.Errorf("%q is passed on as %q, and its view stands for %q: %v", text, d.JSON, restored.JSON, err)
		}
	})
}
