package keyring

import (
	"bytes"
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// oids identify the algorithms in a SubjectPublicKeyInfo. A key on a curve other
// than P-256 is refused later, for its point.
var oids = map[string]string{
	"2.16.840.1.101.3.4.3.18": acs.MLDSA65,
	"2.16.840.1.101.3.4.3.20": acs.SLHDSA128s,
	"1.2.840.10045.2.1":       acs.ECDSAP256,
}

// A Source is a file that holds an HMAC secret or an agent's public key.
type Source struct {
	Path     string // Path is "-" for standard input, and empty for no file.
	Encoding string // Encoding is that of a secret: "raw" (or empty) or "base64".
	// AlgorithmChosen is true if the key's algorithm was given, and is not just a default.
	AlgorithmChosen bool
}

// Fill gives k what its source holds, or a new secret if there is no file. It takes care
// not to mistake a public key for a secret: anyone who had it could then sign.
func (k *Key) Fill(from Source) error {
	if from.Path == "" {
		return k.Generate()
	}
	file, err := input.Open(from.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := readLimited(file, "key")
	if err != nil {
		return err
	}
	if k.Algorithm == acs.HMACSHA256 && !isPEM(data) {
		if !from.AlgorithmChosen && looksPublic(data) {
			return errors.New("the file seems to hold a public key; say what it is with --algorithm")
		}
		k.Secret, err = parseSecretFile(data, from.Encoding)
		return err
	}
	algorithm, public, err := ParsePublic(data)
	if algorithm != "" && from.AlgorithmChosen && algorithm != k.Algorithm {
		return fmt.Errorf("the file holds a key for %s, not %s", algorithm, k.Algorithm)
	}
	k.Algorithm, k.Public = cmp.Or(algorithm, k.Algorithm), public
	return err
}

// readLimited reads a file that is small enough to hold a key or a secret.
func readLimited(r io.Reader, what string) ([]byte, error) {
	const limit = 64 << 10
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("the file is over 64 KiB, so it is no %s file; check the path", what)
	}
	return data, err
}

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

// looksPublic reports whether data is a public key in base64. One for SLH-DSA
// cannot be told from a secret.
func looksPublic(data []byte) bool {
	_, public, _ := ParsePublic(data)
	recognisable := []string{acs.MLDSA65, acs.ECDSAP256, acs.MLDSA65ECDSAP256}
	return slices.ContainsFunc(recognisable, func(algorithm string) bool {
		_, err := acs.NewPublicKey("k", algorithm, public)
		return err == nil
	})
}

// ParsePublic reads a public key: its raw bytes in base64, or PEM as OpenSSL
// writes it, with two blocks for the hybrid. Only PEM names its algorithm.
func ParsePublic(data []byte) (algorithm string, public []byte, err error) {
	data = bytes.TrimSpace(bom.Trim(data))
	if !isPEM(data) {
		public, err = base64.StdEncoding.AppendDecode(nil, data)
		if err != nil {
			return "", nil, errors.New("a public key must be PEM, or its raw bytes in padded standard base64")
		}
		return "", public, nil
	}
	var names []string
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		var info struct {
			Algorithm pkix.AlgorithmIdentifier
			Key       asn1.BitString
		}
		if _, err := asn1.Unmarshal(block.Bytes, &info); err != nil || block.Type != "PUBLIC KEY" {
			return "", nil, errors.New("the file holds something other than a public key; " +
				"make one with `openssl pkey -pubout`")
		}
		switch name := oids[info.Algorithm.Algorithm.String()]; name {
		case "":
			return "", nil, fmt.Errorf("the key's algorithm is none of %s", strings.Join(acs.Algorithms()[1:], ", "))
		case acs.MLDSA65: // it comes first in a hybrid
			names, public = append([]string{name}, names...), append(info.Key.Bytes, public...)
		default:
			names, public = append(names, name), append(public, info.Key.Bytes...)
		}
	}
	if names == nil {
		return "", nil, errors.New("the PEM is cut short or damaged")
	}
	return strings.Join(names, "+"), public, nil
}

// Algorithm returns the ACS spelling of a name that may be in any letter case.
func Algorithm(name string) string {
	for _, known := range acs.Algorithms() {
		if strings.EqualFold(name, known) {
			return known
		}
	}
	return name
}
