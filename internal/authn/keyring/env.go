package keyring

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/pkg/acs"
)

// FromEnv returns the key in the variables that other ACS tools use, or nil if
// none of them is set.
func FromEnv(getenv func(string) string) (*Key, error) {
	if private := getenv("ACS_SIGNING_KEY"); private != "" {
		return privateFromEnv(getenv, private)
	}
	id := strings.TrimSpace(getenv("ACS_HMAC_KEY_ID"))
	text, path := getenv("ACS_HMAC_SECRET"), getenv("ACS_HMAC_SECRET_FILE")
	switch hasSecret := text != "" || path != ""; {
	case id == "" && !hasSecret:
		return nil, nil
	case id == "":
		return nil, errors.New("a secret is set without ACS_HMAC_KEY_ID; set that to the id that agents sign with")
	case !hasSecret:
		return nil, errors.New("ACS_HMAC_KEY_ID is set without a secret; set ACS_HMAC_SECRET or ACS_HMAC_SECRET_FILE")
	}

	k := &Key{ID: id, Algorithm: acs.HMACSHA256}
	source, encoding := "ACS_HMAC_SECRET", getenv("ACS_HMAC_SECRET_ENCODING")
	var err error
	if path != "" {
		source = "ACS_HMAC_SECRET_FILE"
		k.Secret, err = readSecretFile(path, encoding)
	} else {
		k.Secret, err = decodeSecret([]byte(text), encoding)
	}
	if err == nil {
		err = k.prepare()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return k, nil
}

func privateFromEnv(getenv func(string) string, private string) (k *Key, err error) {
	if getenv("ACS_HMAC_KEY_ID") != "" {
		return nil, errors.New("both ACS_SIGNING_KEY and ACS_HMAC_KEY_ID are set; keep one key")
	}
	k = &Key{ID: getenv("ACS_SIGNING_KEY_ID"), Algorithm: Algorithm(getenv("ACS_SIGNING_ALGORITHM"))}
	k.Secret, err = base64.StdEncoding.DecodeString(strings.TrimSpace(private))
	if err != nil {
		return nil, errors.New("ACS_SIGNING_KEY is not padded standard base64")
	}
	if err := k.prepare(); err != nil {
		return nil, fmt.Errorf("ACS_SIGNING_KEY, with ACS_SIGNING_KEY_ID and ACS_SIGNING_ALGORITHM: %w", err)
	}
	return k, nil
}

func readSecretFile(path, encoding string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readLimited(file, "secret")
	if err != nil {
		return nil, err
	}
	return parseSecretFile(data, encoding)
}

// parseSecretFile returns the secret in a file whose encoding is "raw" (or "") or "base64".
//
// As in other ACS tools, a raw secret is the bytes less white space at the end.
// An editor's additions elsewhere would be part of it for those tools. To drop
// them or to keep them would both be a guess, so they are refused.
func parseSecretFile(data []byte, encoding string) ([]byte, error) {
	data = bytes.TrimRight(data, "\r\n\t ")
	utf16Mark := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	switch {
	case utf16Mark && bytes.Contains(data, []byte{0}):
		return nil, errors.New("the file is UTF-16; save it as UTF-8 without a byte order mark")
	case isBase64(encoding):
		data = bom.Trim(data)
	case len(bom.Trim(data)) < len(data):
		return nil, errors.New("the file starts with a byte order mark (BOM), which would be part of the secret; save it without one")
	case utf8.Valid(data) && len(bytes.TrimLeft(data, "\r\n\t ")) < len(data):
		return nil, errors.New("the file starts with a blank line or white space, which would be part of the secret; remove it")
	}
	return decodeSecret(data, encoding)
}

func isBase64(encoding string) bool { return strings.EqualFold(strings.TrimSpace(encoding), "base64") }

func decodeSecret(data []byte, encoding string) ([]byte, error) {
	if !isBase64(encoding) {
		if encoding != "" && !strings.EqualFold(strings.TrimSpace(encoding), "raw") {
			return nil, fmt.Errorf("the secret's encoding must be raw or base64, not %q", encoding)
		}
		return data, nil
	}
	secret, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(data))
	if err != nil {
		return nil, errors.New("the secret is not padded standard base64; correct it, or declare its encoding as raw")
	}
	return secret, nil
}

// Env returns the names and values of the variables that give k to a client.
func (k *Key) Env() (variables [][2]string) {
	set := func(name, value string) { variables = append(variables, [2]string{name, value}) }
	encoded := base64.StdEncoding.EncodeToString(k.Secret)
	switch {
	case k.Algorithm != acs.HMACSHA256:
		set("ACS_SIGNING_KEY_ID", k.ID)
		set("ACS_SIGNING_ALGORITHM", k.Algorithm)
		set("ACS_SIGNING_KEY", encoded)
	case bytes.ContainsFunc(k.Secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		set("ACS_HMAC_KEY_ID", k.ID)
		set("ACS_HMAC_SECRET", encoded)
		set("ACS_HMAC_SECRET_ENCODING", "base64")
	default:
		set("ACS_HMAC_KEY_ID", k.ID)
		set("ACS_HMAC_SECRET", string(k.Secret))
	}
	if k.Answer != "" {
		set("ACS_RESPONSE_ALGORITHMS", k.Answer)
	}
	return variables
}
