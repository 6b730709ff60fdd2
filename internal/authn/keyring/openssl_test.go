package keyring_test

import (
	"cmp"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An openSSL runs the program in a folder of its own.
type openSSL struct {
	t         *testing.T
	path, dir string
}

func findOpenSSL(t *testing.T) openSSL {
	path := cmp.Or(os.Getenv("GUARDIAN_TEST_OPENSSL"), "openssl")
	if known, _ := exec.Command(path, "list", "-signature-algorithms").Output(); !strings.Contains(string(known), "SLH-DSA") {
		t.Skip("needs OpenSSL 3.5 or later, on PATH or in GUARDIAN_TEST_OPENSSL")
	}
	o := openSSL{t, path, t.TempDir()}
	o.write("message", message)
	return o
}

func (o openSSL) run(args string) []byte {
	o.t.Helper()
	cmd := exec.Command(o.path, strings.Fields(args)...)
	cmd.Dir, cmd.Stderr = o.dir, o.t.Output()
	out, err := cmd.Output()
	if err != nil {
		o.t.Fatalf("openssl %s: %v: %s", args, err, out)
	}
	return out
}

func (o openSSL) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(o.dir, name), data, 0o600); err != nil {
		o.t.Fatal(err)
	}
}

var message = []byte(`{"id":1,"jsonrpc":"2.0","result":{"decision":"deny"}}`)

var genpkey = map[string]string{
	acs.MLDSA65: "ML-DSA-65", acs.SLHDSA128s: "SLH-DSA-SHA2-128s", acs.ECDSAP256: "EC -pkeyopt ec_paramgen_curve:P-256",
}

// OpenSSL writes an ECDSA signature in DER.
type derSignature struct{ R, S *big.Int }

// sign returns a new public key in PEM, and its signature of message.
func (o openSSL) sign(algorithm string) (public, signature []byte) {
	o.run("genpkey -out private -algorithm " + genpkey[algorithm])
	signature = o.run("pkeyutl -sign -rawin -inkey private -in message")
	if algorithm == acs.ECDSAP256 {
		var der derSignature
		must(asn1.Unmarshal(signature, &der))
		signature = append(der.R.FillBytes(make([]byte, 32)), der.S.FillBytes(make([]byte, 32))...)
	}
	return o.run("pkey -in private -pubout"), signature
}

func wantVerified(t *testing.T, algorithm string, publicPEM, signature []byte) {
	named, public, err := keyring.ParsePublic(publicPEM)
	if err != nil || named != algorithm {
		t.Fatalf("imported as %q: %v", named, err)
	}
	if key := must(acs.NewPublicKey("k", algorithm, public)); !key.VerifyMessage(message, signature) || key.VerifyMessage(message[1:], signature) {
		t.Error("OpenSSL's signature must verify, for its message alone")
	}
}

func TestOpenSSLAndWeVerifyEachOther(t *testing.T) {
	for algorithm := range genpkey {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			o := findOpenSSL(t)
			public, signature := o.sign(algorithm)
			wantVerified(t, algorithm, public, signature)
			if _, _, err := keyring.ParsePublic(o.run("pkey -in private")); err == nil {
				t.Error("a private key was imported")
			}

			ours := must(acs.NewPrivateKey("k", algorithm, must(acs.GeneratePrivateKey(algorithm))))
			if signature = must(ours.SignMessage(message)); algorithm == acs.ECDSAP256 {
				signature = must(asn1.Marshal(derSignature{new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])}))
			}
			block, _ := pem.Decode(public) // it ends with the raw key
			copy(block.Bytes[len(block.Bytes)-len(ours.Public()):], ours.Public())
			o.write("ours", pem.EncodeToMemory(block))
			o.write("signature", signature)
			o.run("pkeyutl -verify -rawin -pubin -inkey ours -in message -sigfile signature")
		})
	}
}

func TestHybridFromTwoOpenSSLKeys(t *testing.T) {
	o := findOpenSSL(t)
	public1, first := o.sign(acs.MLDSA65)
	public2, second := o.sign(acs.ECDSAP256)
	length := func(signature []byte) []byte { return binary.BigEndian.AppendUint32(nil, uint32(len(signature))) }
	wantVerified(t, acs.MLDSA65ECDSAP256, slices.Concat(public2, public1), slices.Concat(length(first), first, length(second), second))
}
