package secret_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/redact/secret"
)

// The numbers are the networks' test cards and the IBAN registry's examples.
func TestCardsAndAccountsKeepTheirLastFourCharacters(t *testing.T) {
	for number, last := range map[string]string{
		"4111111111111111": "1111", "4242 4242 4242 4242": "4242", "5555-5555-5555-4444": "4444",
		"2223003122003222": "3222", "378282246310005": "0005", "3782 822463 10005": "0005",
		"6011111111111117": "1117", "3056 930902 5904": "5904", "3566002020360505": "0505",
		"6205 5000 0000 0000 004": "0004", "4222222222222": "2222", "4242+4242+4242+4242": "4242",
		"4242\u00a04242\u00a04242\u00a04242": "4242", "4242%204242%204242%204242": "4242",

		"DE89370400440532013000": "3000", "DE89 3704 0044 0532 0130 00": "3000", "NO9386011117947": "7947",
		"gb82west12345698765432": "5432", "GB29-NWBK-6016-1331-9268-19": "6819", "BE68 5390 0754 7034": "7034",
		"FR14 2004 1010 0505 0001 3M02 606": "2606", "MT84MALT011000012345MTLCAST001S": "001S",
	} {
		for _, around := range []string{"§", "pay § now.", "§ 12/28 123", `{"n":"§"}`, `a\n§`, "7,§,x", "/cards/§?x", "§ §"} {
			text := strings.ReplaceAll(around, "§", number)
			want := strings.ReplaceAll(around, "§", secret.Hidden+last)
			if got := secret.Mask(text); got != want {
				t.Errorf("%q became %q", text, got)
			}
			if secret.MaskCredentials(text) != text || secret.Find(text) != nil {
				t.Errorf("%q was taken for a credential", text)
			}
		}
	}
}

func TestOtherNumbersAreKept(t *testing.T) {
	for _, text := range []string{
		"4111111111111112", "4111 1111 1111 1112", "DE89370400440532013001", "DE8937040044053201300", // no checksum
		"1700000000004", "1700000000000000004", "20261229205008", "0000000000000000", // times that have one
		"0.4111111111111111", "a4111111111111111", "4111111111111111f", "94111111111111111111111",
		"00000000-4111-1111-1111-111100000000", "4111 1111-1111 1111", "+49 4111 11 11 11 11 11 11",
	} {
		if got := secret.Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
