package kerberos

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/kerberos"
	"github.com/millrace/millrace/internal/testserver"
)

func useRealm(t *testing.T) (directory string) {
	testserver.Need(t)
	directory = testserver.Do(t, "directory")
	t.Setenv("KRB5_CONFIG", directory+"/krb5.conf")
	return directory
}

func TestSigningIn(t *testing.T) {
	keytab, cache, junk := useRealm(t)+"/mill.keytab", filepath.Join(t.TempDir(), "cache"), filepath.Join(t.TempDir(), "junk")
	if output, err := exec.Command("kinit", "-kt", keytab, "-c", cache, "mill").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := os.WriteFile(junk, []byte("\x05\x02\x00\x00\x10\x00s3cret"), 0o600); err != nil {
		t.Fatal(err)
	}
	testserver.Do(t, "keytab", "some/localhost", filepath.Join(t.TempDir(), "service"))
	for user, want := range map[*kerberos.User]string{
		{Principal: "mill", Password: "mill-secret"}:      "",
		{Principal: "mill@MILL.TEST", Keytab: keytab}:     "",
		{Principal: "mill", TicketCache: "FILE:" + cache}: "",
		{Principal: "mill", Password: "s3cret"}:           "as mill: the KDC refused the password",
		{Principal: "nobody", Password: "s3cret"}:         "KDC_ERR_C_PRINCIPAL_UNKNOWN",
		{Principal: "mill", Keytab: junk}:                 "is not a keytab",
		{Principal: "mill", TicketCache: junk}:            "ticket cache",
		{Principal: "other", TicketCache: cache}:          "belongs to mill@MILL.TEST",
		{Principal: "mill@ELSEWHERE", Password: "s3cret"}: "ELSEWHERE",
	} {
		_, err := user.SPNEGO(t.Context(), "some/localhost")
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%s: got %v, want %q", user.Principal, err, want)
		}
	}
}

func TestATicketIsKeptUntilItNearsItsEnd(t *testing.T) {
	user := &kerberos.User{Principal: "mill", Keytab: useRealm(t) + "/mill.keytab"}
	testserver.Do(t, "admin", `addprinc -randkey -maxlife "8 seconds" brief/localhost`)
	use := func() error {
		_, err := user.SPNEGO(t.Context(), "brief/localhost")
		return err
	}
	first := use()
	testserver.Do(t, "kill")
	kept := use()
	time.Sleep(4 * time.Second)
	stale := use()
	testserver.Do(t, "start")
	if renewed := use(); first != nil || kept != nil || !errors.As(stale, new(net.Error)) || renewed != nil {
		t.Errorf("at first: %v\nwithout the KDC: %v\nlater without it: %v\nwith it again: %v", first, kept, stale, renewed)
	}
}
