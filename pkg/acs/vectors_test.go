package acs_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// vectorFiles returns the published files that match a pattern, by name.
func vectorFiles(t *testing.T, pattern string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, path := range must(filepath.Glob(acstest.Shared(t, "acs", "vectors", pattern))) {
		files[filepath.Base(path)] = string(must(os.ReadFile(path)))
	}
	if len(files) == 0 {
		t.Fatalf("no vectors match %s", pattern)
	}
	return files
}

func vectorFile(t *testing.T, name string) string {
	t.Helper()
	return vectorFiles(t, name)[filepath.Base(name)]
}

func unhex(v acs.Value) []byte { return must(hex.DecodeString(v.Text())) }

func TestVectorsHKDF(t *testing.T) {
	for _, v := range value(vectorFile(t, "hkdf/vectors.json")).Get("vectors").Elements() {
		derive := acs.SessionKeys(unhex(v.Get("ikm_hex")))
		want := unhex(v.Get("okm_hex"))[:32] // a longer output starts with the shorter
		if got := derive(v.Get("info_utf8").Text()); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", v.Get("name"), got, want)
		}
		for spelling := range v.Get("info_spellings_that_must_differ").Strings() {
			if bytes.Equal(derive(spelling), want) {
				t.Errorf("%s gives the same key", spelling)
			}
		}
	}
}

func TestVectorsDerivedKey(t *testing.T) {
	file := value(vectorFile(t, "hmac-envelope/derived-key.json"))
	key := must(acs.NewHMACKey(file.Get("key_id").Text(), unhex(file.Get("ikm_hex"))))
	session := file.Get("session_id").Text()
	for _, name := range []string{"request", "response"} {
		signed, input := file.Get(name, "signed"), file.Get(name, "signing_input").Text()
		if got := acs.SigningInput(signed).String(); got != input {
			t.Errorf("%s: signing input\n got %s\nwant %s", name, got, input)
		}
		if got := must(key.Sign(value(input), session)); got != signed {
			t.Errorf("%s: signed\n got %s\nwant %s", name, got, signed)
		}
		if err := key.Verify(signed, session); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestVectorsRawKey(t *testing.T) {
	file := value(vectorFile(t, "hmac-envelope/raw-key.json"))
	key := acs.RawKey("raw", unhex(file.Get("keyHex")))
	for _, v := range file.Get("vectors").Elements() {
		body := strings.Replace(v.Get("name").Text(), "request", "params", 1)
		signed := must(key.Sign(v.Get("envelope"), ""))
		if got, want := acs.SigningInput(signed).String(), v.Get("canonical").Text(); got != want {
			t.Errorf("%s: signing input\n got %s\nwant %s", body, got, want)
		}
		if got, want := signed.Get(body, "signature", "value"), v.Get("hmac"); got != want {
			t.Errorf("%s: got the MAC %s, want %s", body, got, want)
		}
	}
}

func TestVectorsJCS(t *testing.T) {
	want := vectorFiles(t, "jcs/output/*.json")
	for name, input := range vectorFiles(t, "jcs/input/*.json") {
		if got, err := acs.Parse([]byte(input)); err != nil || got.String() != want[name] {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want[name])
		}
	}
}

func TestVectorsNumbers(t *testing.T) {
	for line := range strings.Lines(vectorFile(t, "jcs/es6-numbers.txt")) {
		bits, want, _ := strings.Cut(strings.TrimSpace(line), ",")
		f := math.Float64frombits(must(strconv.ParseUint(bits, 16, 64)))
		for _, spelling := range []string{want, strconv.FormatFloat(f, 'E', 20, 64), string(must(acs.Marshal(f)).Bytes())} {
			if got, err := acs.Parse([]byte(spelling)); err != nil || got.String() != want || got.Float() != f {
				t.Fatalf("%s: got %s, %v; want %s", spelling, got, err, want)
			}
		}
	}
}

func TestVectorsTranscripts(t *testing.T) {
	settings := value(vectorFile(t, "transcripts/key.json"))
	key := must(acs.NewHMACKey(settings.Get("key_id").Text(), []byte(settings.Get("secret_utf8").Text())))
	for name, transcript := range vectorFiles(t, "transcripts/*.jsonl") {
		var req *acs.Request
		for line := range strings.Lines(transcript) {
			var err error
			envelope := value(line).Get("envelope")
			if value(line).Get("dir").Text() == "req" {
				if req = must(acs.ParseRequest(envelope)); req.Method == acs.MethodHello {
					_, err = req.Hello()
				} else {
					_, err = req.Step()
				}
			}
			if err == nil {
				err = key.Verify(envelope, req.SessionID)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", name, err, line)
			}
		}
	}
}

// The family acs-f-13 covers key derivation and key_id. Its members without a
// request judge a deployment's settings.
func TestVectorsKeys(t *testing.T) {
	judged := 0
	for name, text := range vectorFiles(t, "acs-core-keys/*.json") {
		vector := value(text)
		payload := vector.Get("payload")
		if vector.Get("family").Text() != "acs-f-13" || payload.Get("request").IsZero() {
			continue
		}
		judged++
		req := must(acs.ParseRequest(payload.Get("request")))
		envelope, holder := req.Envelope, payload.Get("verifier")
		if response := payload.Get("response"); !response.IsZero() {
			envelope, holder = response, payload.Get("observed_agent")
		}
		// A key that is not configured meets the first one that is.
		id := req.KeyID
		if holder.Get("secret_hex", id).IsZero() {
			id = places(holder)["/configured_key_ids/0"].Text()
		}
		err := must(acs.NewHMACKey(id, unhex(holder.Get("secret_hex", id)))).Verify(envelope, req.SessionID)
		if vector.Get("expected", "verdict").Text() == "deny" {
			t.Run(name, func(t *testing.T) { wantRefusal(t, err, acs.CodeSignatureInvalid, "") })
		} else if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if judged < 7 {
		t.Errorf("judged %d vectors, want 7 or more", judged)
	}
}
