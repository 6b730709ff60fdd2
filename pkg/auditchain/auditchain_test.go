package auditchain_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(acstest.Shared(t, append([]string{"acs", "vectors"}, path...)...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t *testing.T, data []byte) acs.Value {
	t.Helper()
	v, err := acs.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestChainVectors(t *testing.T) {
	vectors := parse(t, read(t, "chain", "vectors.json"))
	if got, want := auditchain.Sum(vectors.Get("request_hash", "params").Bytes()), vectors.Get("request_hash", "hash").Text(); got.String() != want {
		t.Errorf("request_hash = %s, want %s", got, want)
	}
	var head auditchain.Hash
	for i, link := range vectors.Get("chain").Elements() {
		if head = auditchain.Link(link.Get("entry").Bytes(), head); head.String() != link.Get("entry_hash").Text() {
			t.Errorf("entry %d: got %s, want %s", i, head, link.Get("entry_hash"))
		}
	}
	if head.IsZero() {
		t.Error("the file has no chain")
	}
}

func TestTranscriptsChainAsRecorded(t *testing.T) {
	for _, name := range []string{"in_flight.jsonl", "session_end.jsonl"} {
		heads := map[string]auditchain.Hash{}
		var request *acs.Request
		for line := range bytes.Lines(read(t, "transcripts", name)) {
			envelope := parse(t, line).Get("envelope")
			if r, err := acs.ParseRequest(envelope); err == nil {
				request = r
			} else if want := envelope.Get("result", "chain_hash").Text(); want != "" {
				head := auditchain.Link(auditchain.Entry(request), heads[request.SessionID])
				if heads[request.SessionID] = head; head.String() != want {
					t.Errorf("%s, %s: got %s, want %s", name, request.Method, head, want)
				}
			}
		}
		if len(heads) == 0 {
			t.Errorf("%s has no chained step", name)
		}
	}
}

// session returns a hello and n-1 steps.
func session(id string, n int) []auditchain.Record {
	head := auditchain.Head{SessionID: id}
	var records []auditchain.Record
	for i := range n {
		parts := auditchain.Parts{Change: []byte(`{"c":1}`), Payload: fmt.Appendf(nil, `{"p":%d}`, i)}
		if i > 0 {
			parts.Entry = fmt.Appendf(nil, `{"e":%d}`, i)
		}
		r, _ := head.Append(auditchain.Receipt{Time: time.Unix(int64(i), 999), RequestID: fmt.Sprint(i), Decision: acs.Deny}, parts)
		records, head = append(records, r), head.Advance(r)
	}
	return records
}

// firstFault returns the seq of the first bad record, or 0.
func firstFault(records []auditchain.Record) int64 {
	head := auditchain.Head{SessionID: "s"}
	for _, r := range records {
		if _, err := head.Check(r); err != nil {
			fault, _ := errors.AsType[*auditchain.Fault](err)
			return fault.Seq
		}
		head = head.Advance(r)
	}
	return 0
}

func TestCheckNamesTheFirstBadRecord(t *testing.T) {
	allow := func(r *auditchain.Record) { r.Receipt = bytes.Replace(r.Receipt, []byte("deny"), []byte("allow"), 1) }
	other := auditchain.Sum([]byte("other"))
	for _, tc := range []struct {
		name string
		edit func(*auditchain.Record)
		want int64
	}{
		{"nothing", func(*auditchain.Record) {}, 0},
		{"payload erased", func(r *auditchain.Record) { r.Payload = nil }, 0},
		{"verdict", allow, 3},
		{"verdict and hash", func(r *auditchain.Record) { allow(r); r.Hash = auditchain.Sum(r.Receipt) }, 4},
		{"unreadable receipt", func(r *auditchain.Record) { r.Receipt = []byte("{"); r.Hash = auditchain.Sum(r.Receipt) }, 3},
		{"entry", func(r *auditchain.Record) { r.Entry = []byte(`{}`) }, 3},
		{"entry erased", func(r *auditchain.Record) { r.Entry = nil }, 3},
		{"change", func(r *auditchain.Record) { r.Change = nil }, 3},
		{"payload", func(r *auditchain.Record) { r.Payload = []byte(`{}`) }, 3},
		{"seq", func(r *auditchain.Record) { r.Seq++ }, 3},
		{"time", func(r *auditchain.Record) { r.Time = r.Time.Add(time.Microsecond) }, 3},
		{"request id", func(r *auditchain.Record) { r.RequestID = "x" }, 3},
		{"nonce", func(r *auditchain.Record) { r.NonceDigest = other }, 3},
		{"previous", func(r *auditchain.Record) { r.Previous = other }, 3},
		{"chain hash", func(r *auditchain.Record) { r.ChainHash = other }, 3},
		{"from another session", func(r *auditchain.Record) { *r = session("t", 3)[2]; r.SessionID = "s" }, 3},
	} {
		records := session("s", 5)
		tc.edit(&records[2])
		if got := firstFault(records); got != tc.want {
			t.Errorf("%s: fault at %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestReceiptTextSurvivesWithoutNUL(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x00", "␀", "␛", `\u0000`, `\`, "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		head := auditchain.Head{SessionID: "␀"}
		r, err := head.Append(auditchain.Receipt{Tool: text}, auditchain.Parts{})
		if err != nil {
			t.Fatal(err)
		}
		if stored, _ := acs.Parse(r.Receipt); strings.Contains(stored.Get("tool").Text(), "\x00") {
			t.Fatalf("stored a NUL: %s", r.Receipt)
		}
		if receipt, err := head.Check(r); err != nil || receipt.Tool != text {
			t.Fatalf("read back %+v, %v", receipt, err)
		}
	})
}

func TestHashHasOneSpelling(t *testing.T) {
	good := auditchain.Sum([]byte("x")).String()
	for text, ok := range map[string]bool{
		good: true, "": true, strings.ToUpper(good): false, good[2:]: false, good + "00": false, strings.Repeat("0", 64): false, "g" + good[1:]: false,
	} {
		if err := new(auditchain.Hash).UnmarshalText([]byte(text)); (err == nil) != ok {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func ExampleHead_Check() {
	head := auditchain.Head{SessionID: "s1"}
	record, _ := head.Append(auditchain.Receipt{Kind: auditchain.KindStep, Decision: acs.Deny}, auditchain.Parts{})

	receipt, err := head.Check(record)
	fmt.Println(receipt.Decision, err)

	record.Receipt = bytes.Replace(record.Receipt, []byte("deny"), []byte("allow"), 1)
	_, err = head.Check(record)
	fmt.Println(err)
	// Output:
	// deny <nil>
	// session "s1", record 1: the receipt does not match its hash
}
