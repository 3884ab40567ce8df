package engine

import "testing"

func TestTheKeyInAURLIsRedactedWithoutBeingDeclared(t *testing.T) {
	got := newRedactor([]string{"declared"}).redact("GET https://api/v1?user=declared&api_key=k1&page=2: EOF")
	if want := "GET https://api/v1?user=********&api_key=********&page=2: EOF"; got != want {
		t.Errorf("got %s", got)
	}
}
