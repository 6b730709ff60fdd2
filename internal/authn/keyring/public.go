package keyring

import (
	"bytes"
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
	"github.com/guardian/guardian/pkg/acs"
)

// oids identify the algorithms in a SubjectPublicKeyInfo. A key on a curve other
// than P-256 is refused later, for its point.
var oids = map[string]string{
	"2.16.840.1.101.3.4.3.18": acs.MLDSA65,
	"2.16.840.1.101.3.4.3.20": acs.SLHDSA128s,
	"1.2.840.10045.2.1":       acs.ECDSAP256,
}

// IsPEM reports whether data holds a key in PEM.
func IsPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

// LooksPublic reports whether data is a public key in base64. One for SLH-DSA
// cannot be told from a secret.
func LooksPublic(data []byte) bool {
	_, public, _ := ParsePublic(data)
	return slices.ContainsFunc([]string{acs.MLDSA65, acs.ECDSAP256, acs.MLDSA65ECDSAP256}, func(algorithm string) bool {
		_, err := acs.NewPublicKey("k", algorithm, public)
		return err == nil
	})
}

// ReadKeyFile reads a file that is small enough to hold a key.
func ReadKeyFile(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSecretFile+1))
	if len(data) > maxSecretFile {
		return nil, errors.New("the file is over 64 KiB, so it is no key file; check the path")
	}
	return data, err
}

// ParsePublic reads a public key: its raw bytes in base64, or PEM as OpenSSL
// writes it, with two blocks for the hybrid. Only PEM names its algorithm.
func ParsePublic(data []byte) (algorithm string, public []byte, err error) {
	data = bytes.TrimSpace(bom.Trim(data))
	if !IsPEM(data) {
		if public, err = base64.StdEncoding.AppendDecode(nil, data); err != nil {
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
			return "", nil, errors.New("the file holds something other than a public key; make one with `openssl pkey -pubout`")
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
