package acs_test

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

func privateKey(id, algorithm string) *acs.Key {
	return must(acs.NewPrivateKey(id, algorithm, must(acs.GeneratePrivateKey(algorithm))))
}

func TestPublicKeyAlgorithms(t *testing.T) {
	for algorithm, size := range map[string]int{acs.MLDSA65: 3309, acs.SLHDSA128s: 7856, acs.ECDSAP256: 64, acs.MLDSA65ECDSAP256: 4 + 3309 + 4 + 64} {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			private := privateKey("k", algorithm)
			public := must(acs.NewPublicKey("k", algorithm, private.Public()))
			signed := must(private.Sign(value(fullEnvelope), sessionID))
			text := signed.Get("params", "signature", "value").Text()
			good := must(base64.StdEncoding.DecodeString(text))
			if err := public.Verify(signed, sessionID); err != nil || len(good) != size {
				t.Fatalf("%d bytes: %v", len(good), err)
			}
			if _, err := public.Sign(signed, sessionID); err == nil {
				t.Error("a public key signed")
			}

			spoilt := [][]byte{nil, good[:3], good[:size-1], append(slices.Clone(good), 0), good[:min(size/2, 4+3309)], make([]byte, size)}
			for _, at := range []int{0, 3, size / 2, max(size-65, 1), size - 1} { // in a hybrid: both lengths and both halves
				flipped := slices.Clone(good)
				flipped[at] ^= 0x80
				spoilt = append(spoilt, flipped)
			}
			bad := []acs.Value{
				set(signed, "/params/signature/value", acs.Quote(text+"\n")),
				set(signed, "/params/metadata/session_id", acs.Quote("another")),
				must(must(acs.NewHMACKey("k", private.Public())).Sign(signed, sessionID)),
			}
			for _, signature := range spoilt {
				bad = append(bad, set(signed, "/params/signature/value", acs.Quote(base64.StdEncoding.EncodeToString(signature))))
			}
			for _, envelope := range bad {
				wantRefusal(t, public.Verify(envelope, sessionID), acs.CodeSignatureInvalid, "")
			}
			if privateKey("k", algorithm).Verify(signed, sessionID) == nil {
				t.Error("another key verifies it")
			}
		})
	}
}

func TestUnusableKeysAreExplained(t *testing.T) {
	for _, tt := range []struct {
		make      func(id, algorithm string, key []byte) (*acs.Key, error)
		algorithm string
		size      int
		want      string
	}{
		{acs.NewPublicKey, "RSA-PSS-SHA256", 32, "choose from"},
		{acs.NewPublicKey, acs.MLDSA65, 32, "needs 1952"},
		{acs.NewPublicKey, acs.ECDSAP256, 65, "not a public key"},
		{acs.NewPublicKey, acs.MLDSA65ECDSAP256, 1952 + 65, "not a public key"},
		{acs.NewPrivateKey, acs.SLHDSA128s, 32, "needs 64"},
		{acs.NewPrivateKey, acs.MLDSA65ECDSAP256, 64, "not a private key"},
	} {
		if _, err := tt.make("k", tt.algorithm, make([]byte, tt.size)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.algorithm, err, tt.want)
		}
	}
}

func TestVectorsMLDSA(t *testing.T) {
	file := value(vectorFile(t, "ml-dsa-65/ml_dsa_65_decision.json"))
	key := must(acs.NewPrivateKey("lab-guardian-1", acs.MLDSA65, must(base64.StdEncoding.DecodeString(file.Get("seed").Text()))))
	if base64.StdEncoding.EncodeToString(key.Public()) != file.Get("public_key").Text() {
		t.Error("the seed gives another public key")
	}
	if err := key.Verify(file.Get("envelope"), ""); err != nil {
		t.Error(err)
	}
	wantRefusal(t, key.Verify(set(file.Get("envelope"), "/result/decision", acs.Quote("allow")), ""), acs.CodeSignatureInvalid, "does not match")
}

func TestClientWithGuardianKeys(t *testing.T) {
	set := &acs.KeySet{Format: acs.KeySetFormat, Revoked: []acs.Revoked{{KeyID: "revoked"}}}
	publish := func(id, algorithm string, until time.Duration) *acs.Key {
		k := privateKey(id, algorithm)
		set.Keys = append(set.Keys, acs.PublicKey{
			ID: id, Algorithm: algorithm, Bytes: k.Public(), Fingerprint: acs.Fingerprint(k.Public()), NotAfter: time.Now().Add(until),
		})
		return k
	}
	own, classical := publish("own", acs.MLDSA65, time.Hour), publish("classical", acs.ECDSAP256, time.Hour)
	revoked, retired := publish("revoked", acs.MLDSA65, time.Hour), publish("retired", acs.MLDSA65, -time.Hour)
	set = must(acs.ParseKeySet(must(acs.Marshal(set)).Bytes()))

	other := request(acs.ToolCallRequest.Method(), value("{}"))
	for _, tt := range []struct {
		signer  *acs.Key
		boundTo *acs.Request
		want    string
	}{
		{own, nil, ""},
		{own, other, "another request"},
		{key, nil, "no public key"}, // the agent could have signed this itself
		{privateKey("own", acs.MLDSA65), nil, "does not match"},
		{classical, nil, "signed with ECDSA-P256"},
		{revoked, nil, "is revoked"},
		{retired, nil, "not valid at"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			req := must(acs.ParseRequest(must(acs.Parse(must(io.ReadAll(r.Body))))))
			write(w, must(tt.signer.Sign(cmp.Or(tt.boundTo, req).Bind(good(req)), req.SessionID)).String())
		}))
		_, err := (&acs.Client{URL: server.URL, Key: key, GuardianKeys: set}).Open(t.Context(), "", acs.ClientHello{})
		if server.Close(); (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}
