package acs_test

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// A departure is a kind of change on which we and the schemas disagree by design.
type departure struct {
	why     string
	accepts bool                 // our verdict
	at      string               // matches a subject's name followed by a JSON pointer
	to      func(acs.Value) bool // what is put there; absent if it is removed
}

var departures = []departure{
	{"session ids need not be UUIDs", true, `session_id$`, func(v acs.Value) bool { return v.Kind() == acs.String && !isNoLabel(v) }},
	{"the signature is left to Verify", true, `^envelope/params/signature`, func(acs.Value) bool { return true }},
	{"a summary needs no provenance", true, `^(postCompact|subagentStop|turnEnd)/summary/provenance$`, acs.Value.IsZero},
	{"nobody can compute post_compact_chain_hash", true, `^postCompact/post_compact_chain_hash$`, acs.Value.IsZero},

	{"methods and versions are short and printable", false, `/(method|acs_version|agbom_version|(methods_implemented|acs_versions_supported)/0)$`, isNoLabel},
	{"agent_id is bounded", false, `^envelope/params/metadata/agent_id$`, func(v acs.Value) bool { return len(v.Text()) > 1024 }},
	{"an offer is bounded", false, `^hello/`, func(v acs.Value) bool { return len(v.String()) >= 32<<10 }},
	{"no leap second or endless fraction", false, `/(timestamp|stored_at|generated_at)$`, func(v acs.Value) bool {
		return strings.Contains(v.Text(), ":60Z") || len(v.Text()) > 50
	}},
}

func isNoLabel(v acs.Value) bool {
	return v.Text() == "" || len(v.Text()) > 256 || strings.Contains(v.Text(), "\n")
}

// oddValues go in every place: each type, and the edges of each range.
const oddValues = `[null,true,0,1,-1,1.5,1e21,"","x",[],["x"],[1],[{}],{},{"x":1}]`

// oddTexts go in every place that has a string: the edges of each format.
var oddTexts = []string{
	strings.Repeat("é", 15), strings.Repeat("é", 16), strings.Repeat("é", 64), strings.Repeat("é", 65),
	strings.Repeat("x", 256), strings.Repeat("x", 257), strings.Repeat("x", 1024), strings.Repeat("x", 1025), strings.Repeat("x", 32<<10),
	"steps/", "protocols/x", "agbom/x", "trace/x", "system/x", "handshake/x", "wrapped:x", "hooks/x",
	"0.1", "10.20.30", "a/relative/path", "file:///a",
	"2026-03-01T12:00:00", "2026-03-01 12:00:00Z", "2026-03-01t12:00:00z", "2026-03-01T1:00:00Z", "2026-03-01T12:00:00,5Z",
	"2026-02-29T12:00:00Z", "2026-03-01T24:00:00Z", "2026-03-01T12:00:00-23:59", "2026-03-01T12:00:00+24:00", "2026-03-01T12:00:00+00:60",
	"0001-01-01T00:00:00Z", "2016-12-31T23:59:60Z", "2026-03-01T12:00:00." + strings.Repeat("1", 31) + "Z",
}

// A subject is a sample, its schema and our check of the same.
type subject struct {
	name, schema string
	sample       acs.Value
	check        func(acs.Value) error
}

func subjects() []subject {
	errorOf := func(_ any, err error) error { return err }
	base := request(acs.MethodHello, value("{}"))
	with := func(method string, payload acs.Value) *acs.Request {
		req := *base
		req.Method, req.Payload = method, payload
		return &req
	}
	all := []subject{
		{"envelope", "request-envelope.json", value(fullEnvelope), func(v acs.Value) error { return errorOf(acs.ParseRequest(v)) }},
		{"hello", "handshake.json#/$defs/ClientHello", value(fullHello), func(v acs.Value) error { return errorOf(with(acs.MethodHello, v).Hello()) }},
		{"ping", "hooks/system-ping.json", value(`{"echo":"hi"}`), func(v acs.Value) error { return errorOf(with(acs.MethodPing, v).Ping(time.Time{})) }},
	}
	add := func(hook acs.Hook, payload string) {
		file := strings.ToLower(regexp.MustCompile(`[A-Z]`).ReplaceAllString(string(hook), "-$0"))
		all = append(all, subject{string(hook), "hooks/" + file + ".json", value(payload), func(v acs.Value) error {
			return errorOf(with(hook.Method(), v).Step())
		}})
	}
	for hook, payload := range fullPayloads {
		add(hook, payload)
	}
	add(acs.AgBOMChanged, `{"full_snapshot":{`+agent+`,"components":[`+peer+`]}}`)
	return all
}

// vocabulary returns the member names and enum values of a schema and of those
// that it refers to.
func vocabulary(t *testing.T, schema string) (names, enums []string) {
	file, fragment, _ := strings.Cut(schema, "#")
	root := places(value(string(must(os.ReadFile(acstest.Shared(t, "acs", "schema", file))))))[fragment]
	for pointer, v := range places(root) {
		switch keyword := path.Base(pointer); {
		case keyword == "properties":
			for name := range v.Members() {
				names = append(names, name)
			}
		case keyword == "enum":
			enums = slices.AppendSeq(enums, v.Strings())
		case keyword == "$ref" && !strings.HasPrefix(v.Text(), "#"):
			moreNames, moreEnums := vocabulary(t, path.Join(path.Dir(file), v.Text()))
			names, enums = append(names, moreNames...), append(enums, moreEnums...)
		}
	}
	return names, enums
}

// changesTo returns what to try at a place that holds v.
func changesTo(v acs.Value, enums []string) []acs.Value {
	changes := []acs.Value{{}}
	for _, odd := range value(oddValues).Elements() {
		changes = append(changes, odd)
	}
	switch text := v.Text(); {
	case v.Kind() == acs.Object:
		changes = append(changes, v.With("unknown", value("1")), v.With("unknown", value(`"x"`)))
	case v.Kind() == acs.Array:
		elements := strings.TrimSuffix(v.String()[1:], "]")
		changes = append(changes, value("["+elements+","+elements+"]"), value("["+elements+",null]"))
	case v.Kind() == acs.String:
		near := []string{strings.ToUpper(text), text[1:], " " + text, text + "\n", text + "0", text + strings.Repeat("0", 256)}
		for _, s := range slices.Concat(near, oddTexts, enums) {
			changes = append(changes, acs.Quote(s))
		}
	}
	return changes
}

// elsewhere holds the members that other samples cover: a change has two forms,
// and its components are a snapshot's.
var elsewhere = map[string]string{string(acs.AgBOMChanged): fullPayloads[acs.AgBOMChanged] + fullPayloads[acs.AgBOMSnapshot] + `"full_snapshot":`}

func TestComponentsNeedWhatTheirTypeDoes(t *testing.T) {
	_, enums := vocabulary(t, "agbom/component.json")
	for _, kind := range enums {
		for name := range value(component).Members() {
			sample := value(`{"diff":{"added":[` + value(component).With("type", acs.Quote(kind)).With(name, acs.Value{}).String() + `]}}`)
			_, ours := request("agbom/changed", sample).Step()
			if theirs := acstest.Validate(t, "hooks/agbom-changed.json", sample.Bytes()); (ours == nil) != (theirs == nil) {
				t.Errorf("a %s without %s\nwe say: %v\nthe schema says: %v", kind, name, ours, theirs)
			}
		}
	}
	both := value(fullPayloads[acs.AgBOMChanged]).With("full_snapshot", value(`{`+agent+`,"components":[]}`))
	_, err := request("agbom/changed", both).Step()
	wantRefusal(t, err, acs.CodeInvalidParams, "exactly one of")
}

func TestShapesAgreeWithSchemas(t *testing.T) {
	used := map[string]bool{}
	for _, s := range subjects() {
		if ours, theirs := s.check(s.sample), acstest.Validate(t, s.schema, s.sample.Bytes()); ours != nil || theirs != nil {
			t.Fatalf("%s: the sample is invalid: %v, %v", s.name, ours, theirs)
		}
		names, enums := vocabulary(t, s.schema)
		for _, name := range names {
			if !strings.Contains(s.sample.String()+elsewhere[s.name], `"`+name+`":`) {
				t.Errorf("%s: the sample lacks %s", s.name, name)
			}
		}
		for pointer, v := range places(s.sample) {
			for _, to := range changesTo(v, enums) {
				doc := set(s.sample, pointer, to)
				ours, theirs := s.check(doc), acstest.Validate(t, s.schema, doc.Bytes())
				if (ours == nil) == (theirs == nil) {
					continue
				}
				i := slices.IndexFunc(departures, func(d departure) bool {
					return d.accepts == (ours == nil) && d.to(to) && regexp.MustCompile(d.at).MatchString(s.name+pointer)
				})
				if i < 0 {
					t.Errorf("%s%s = %.80s\nwe say: %v\nthe schema says: %v", s.name, pointer, to, ours, theirs)
					continue
				}
				used[departures[i].why] = true
			}
		}
	}
	for _, d := range departures {
		if !used[d.why] {
			t.Errorf("the departure %q never showed", d.why)
		}
	}
}
