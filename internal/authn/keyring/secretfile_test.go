package keyring_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
)

func TestSecretFileAsPeopleSaveIt(t *testing.T) {
	// It could pass for hexadecimal or for base64, but its encoding is never guessed.
	secret := strings.Repeat("0a1b", 16)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	for _, c := range []struct{ name, file, encoding, refusal string }{
		{"bare", secret, "", ""},
		{"blank lines after", secret + " \r\n\r\n", "raw", ""},
		{"base64 with a BOM, in lines", "\uFEFF\n" + encoded[:76] + "\r\n" + encoded[76:] + "\r\n", "Base64", ""},
		{"BOM", "\uFEFF" + secret, "", "byte order mark"},
		{"blank line before", "\n" + secret, "", "blank line"},
		{"UTF-16", "\xff\xfe" + strings.Repeat("a\x00", 64), "", "UTF-16"},
		{"short", secret[:31] + "\n", "", "32"},
		{"empty", "", "", "32"},
		{"huge", strings.Repeat(secret, 2000), "", "check the path"},
		{"unpadded", strings.TrimRight(encoded, "="), "base64", "padded"},
		{"unknown encoding", secret, "hex", "raw or base64"},
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		env := map[string]string{"ACS_HMAC_KEY_ID": "k1\r", "ACS_HMAC_SECRET_FILE": path, "ACS_HMAC_SECRET_ENCODING": c.encoding}
		key, err := keyring.FromEnv(func(name string) string { return env[name] })
		if c.refusal == "" && (err != nil || key.ID != "k1" || string(key.Secret) != secret) {
			t.Errorf("%s: got %+v, %v", c.name, key, err)
		}
		if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), secret[:8])) {
			t.Errorf("%s: want an error about %q, got %v", c.name, c.refusal, err)
		}
	}
}
