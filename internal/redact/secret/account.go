package secret

import (
	"slices"
	"strconv"
	"strings"
)

// keptCharacters is how much of the end of a masked number stays, so that a person can
// tell which card or account it was.
const keptCharacters = 4

// maskAccounts hides each card number and IBAN whose checksum holds.
func maskAccounts(text string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		if !isAlphanumeric(text[i]) || !isAtBoundary(text, i) {
			continue
		}
		read := ibanAt
		if isDigit(text[i]) {
			read = cardAt
		}
		number, end := read(text, i)
		if number == "" {
			continue
		}
		out.WriteString(text[copied:i])
		out.WriteString(Hidden)
		out.WriteString(number[len(number)-keptCharacters:])
		copied, i = end, end-1
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// groupSeparators are what people, forms and URLs put between the groups of a number.
var groupSeparators = []string{" ", "-", ".", "+", "%20", "\u00a0", "\u202f", "\u2009", "\u2011", "\u2013"}

// separatorAt returns the group separator at text[i], or "".
func separatorAt(text string, i int) string {
	for _, separator := range groupSeparators {
		if strings.HasPrefix(text[i:], separator) {
			return separator
		}
	}
	return ""
}

// The lengths of card numbers, in digits.
const (
	ShortestCard = 13
	longestCard  = 19
)

// cardAt returns the digits of the card number that starts at text[start], and where it
// ends. It is written in one piece, or in groups of which the first has four digits.
func cardAt(text string, start int) (number string, end int) {
	end = skip(text, start, isDigit)
	if end-start != 4 {
		isFraction := start >= 2 && text[start-1] == '.' && isDigit(text[start-2])
		if isFraction || !endsWord(text, end) || !isCard(text[start:end]) {
			return "", 0
		}
		return text[start:end], end
	}

	// An expiry date or a security code may follow, so each group may be the last.
	digits, separator := text[start:end], separatorAt(text, end)
	for separator != "" && len(digits) < longestCard && strings.HasPrefix(text[end:], separator) {
		from := end + len(separator)
		end = skip(text, from, isDigit)
		if end == from || end-from > 6 || !endsWord(text, end) {
			break
		}
		digits += text[from:end]
		if isCard(digits) {
			return digits, end
		}
		if end-from < 4 {
			break
		}
	}
	return "", 0
}

// endsWord reports whether no letter or digit stands at text[i].
func endsWord(text string, i int) bool { return i == len(text) || !isAlphanumeric(text[i]) }

// An issuerRange is the first four digits of a network's cards, and their lengths. One
// number in ten passes the checksum, so the ranges keep times and ids from being masked.
type issuerRange struct {
	first, last string
	lengths     []int
}

var issuerRanges = []issuerRange{
	{"2200", "2720", []int{16}},             // Mir, Mastercard
	{"3000", "3059", []int{14, 16}},         // Diners Club
	{"3400", "3499", []int{15}},             // American Express
	{"3528", "3589", []int{16, 19}},         // JCB
	{"3600", "3699", []int{14, 16}},         // Diners Club
	{"3700", "3799", []int{15}},             // American Express
	{"3800", "3999", []int{14, 16}},         // Diners Club
	{"4000", "4999", []int{13, 16, 19}},     // Visa
	{"5000", "5899", []int{16, 18, 19}},     // Mastercard, Maestro
	{"6000", "6999", []int{16, 17, 18, 19}}, // Discover, UnionPay, Maestro, RuPay
	{"8100", "8299", []int{16}},             // UnionPay, RuPay
	{"9792", "9792", []int{16}},             // Troy
}

// isCard reports whether a network issues such digits, and their Luhn checksum holds.
func isCard(digits string) bool {
	knownFormats := len(digits) >= ShortestCard && slices.ContainsFunc(issuerRanges, func(r issuerRange) bool {
		return r.first <= digits[:4] && digits[:4] <= r.last && slices.Contains(r.lengths, len(digits))
	})
	if !knownFormats {
		return false
	}
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			digit = digit*2/10 + digit*2%10
		}
		sum += digit
	}
	return sum%10 == 0
}

// ibanLengths holds the length of an IBAN by its country's code (ISO 13616).
var ibanLengths = func() map[string]int {
	lengths := map[string]int{}
	for entry := range strings.FieldsSeq(`
		AD24 AE23 AL28 AO25 AT20 AZ28 BA20 BE16 BF28 BG22 BH22 BI27 BJ28 BR29 BY28 CF27 CG27 CH21
		CI28 CM27 CR22 CV25 CY28 CZ24 DE22 DJ27 DK18 DO28 DZ26 EE20 EG29 ES24 FI18 FK18 FO18 FR27
		GA27 GB22 GE22 GI23 GL18 GQ27 GR27 GT28 GW25 HN28 HR21 HU28 IE22 IL23 IQ23 IR26 IS26 IT27
		JO30 KM27 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MA28 MC27 MD24 ME22 MG27 MK19 ML28
		MN20 MR27 MT31 MU30 MZ25 NE28 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33
		SA24 SC31 SD18 SE24 SI19 SK24 SM27 SN28 SO23 ST25 SV28 TD27 TG28 TL23 TN24 TR26 UA29 VA22
		VG24 XK20 YE30`) {
		lengths[entry[:2]], _ = strconv.Atoi(entry[2:]) // each entry ends in two digits
	}
	return lengths
}()

// ibanAt returns the IBAN that starts at text[start], less its separators, and where it ends.
func ibanAt(text string, start int) (number string, end int) {
	if start+4 > len(text) || !isDigit(text[start+2]) || !isDigit(text[start+3]) {
		return "", 0
	}
	length := ibanLengths[strings.ToUpper(text[start:start+2])]
	var iban []byte
	for end = start; len(iban) < length; end++ {
		end += len(separatorAt(text, end))
		if endsWord(text, end) {
			return "", 0
		}
		iban = append(iban, text[end])
	}
	if length == 0 || !endsWord(text, end) {
		return "", 0
	}

	// The checksum reads the country last, and each letter as a number from 10 to 35.
	remainder := 0
	for _, c := range slices.Concat(iban[4:], iban[:4]) {
		if isDigit(c) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	if remainder != 1 {
		return "", 0
	}
	return string(iban), end
}
