#include "net/crypto.hpp"

#include <ctime>
#include <exception>
#include <memory>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include "base/encoding.hpp"

namespace berth::net {
namespace {

template <auto release>
struct Release {
  void operator()(auto* object) const { release(object); }
};
template <class T, auto release>
using Owned = std::unique_ptr<T, Release<release>>;

const unsigned char* input(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.begin());
}
unsigned char* output(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;

template <class Object, auto read>
Object read_pem(std::string_view pem) {
  const Owned<BIO, BIO_free> source(BIO_new_mem_buf(input(pem), static_cast<int>(pem.size())));
  // Without a callback, OpenSSL would ask the terminal for an encrypted key's passphrase.
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  Object object(source ? read(source.get(), nullptr, no_passphrase, nullptr) : nullptr);
  ERR_clear_error();
  return object;
}
constexpr auto read_key = read_pem<Key, PEM_read_bio_PrivateKey>;
constexpr auto read_certificate = read_pem<Certificate, PEM_read_bio_X509>;

template <class Write>
std::string to_pem(const Write& write) {
  const Owned<BIO, BIO_free> sink(BIO_new(BIO_s_mem()));
  std::string pem(sink && write(sink.get()) == 1 ? BIO_ctrl_pending(sink.get()) : 0, '\0');
  if (!pem.empty()) BIO_read(sink.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

bool is_address(const std::string& host) {
  const bool parsed = Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(host.c_str())) != nullptr;
  ERR_clear_error();
  return parsed;
}

bool add_extension(X509* certificate, int kind, const std::string& value) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

Time to_time(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return Time(std::chrono::seconds(::timegm(&parts)));
}

}  // namespace

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) != 1) std::terminate();
  return number;
}

std::string hmac_sha256(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), input(key), static_cast<int>(key.size()), input(message), message.size(), output(digest), nullptr);
  return digest;
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(input(left), input(right), left.size()) == 0;
}

Result<std::string> sign_rs256(std::string_view private_key_pem, std::string_view message) {
  const Key key = read_key(private_key_pem);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1) return fail("not an unencrypted RSA private key in PEM form");

  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t length = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), output(signature), &length, input(message), message.size()) != 1) {
    ERR_clear_error();
    return fail("the RSA key cannot sign");
  }
  signature.resize(length);
  return signature;
}

Result<std::string> sign_jwt(std::string_view private_key_pem, const JsonObject& header, const Json& claims) {
  JsonObject whole{{"alg", "RS256"}, {"typ", "JWT"}};
  whole.insert(header.begin(), header.end());
  const std::string content = to_base64_url(berth::to_text(whole)) + "." + to_base64_url(berth::to_text(claims));
  return sign_rs256(private_key_pem, content).transform([&](const std::string& signature) {
    return content + "." + to_base64_url(signature);
  });
}

Result<KeyPair> issue_certificate(const std::vector<std::string>& hosts, Time not_before, Time not_after) {
  std::string names;
  for (const std::string& host : hosts) {
    if (host.contains(',')) return fail("a host name cannot hold a comma");
    names.append(names.empty() ? "" : ",").append(is_address(host) ? "IP:" : "DNS:").append(host);
  }
  const Key key(EVP_EC_gen("P-256"));
  const Certificate owned(X509_new());
  X509* certificate = owned.get();
  const std::uint64_t serial = random_number() >> 1U;
  // Verifiers find a trusted certificate by its subject, and the old and the new one are trusted together.
  const std::string subject = "berth-" + std::to_string(serial);
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  const auto seconds = [](Time time) { return std::chrono::system_clock::to_time_t(time); };
  const bool made =
      key && owned && name && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
      X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC, input(subject), -1, -1, 0) == 1 &&
      X509_set_subject_name(certificate, name.get()) == 1 && X509_set_issuer_name(certificate, name.get()) == 1 &&
      ASN1_TIME_set(X509_getm_notBefore(certificate), seconds(not_before)) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(certificate), seconds(not_after)) != nullptr &&
      X509_set_pubkey(certificate, key.get()) == 1 &&
      add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
      add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
      add_extension(certificate, NID_subject_alt_name, names) && X509_sign(certificate, key.get(), EVP_sha256()) > 0;
  ERR_clear_error();
  if (!made) return fail("cannot issue a certificate for " + names);
  return KeyPair{to_pem([&](BIO* sink) { return PEM_write_bio_X509(sink, certificate); }), to_pem([&](BIO* sink) {
                   return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                 })};
}

Result<Validity> certificate_validity(std::string_view pem) {
  const Certificate certificate = read_certificate(pem);
  if (!certificate) return fail("not a certificate in PEM form");
  return Validity{to_time(X509_get0_notBefore(certificate.get())), to_time(X509_get0_notAfter(certificate.get()))};
}

Result<std::string> certificate_thumbprint(std::string_view pem) {
  const Certificate certificate = read_certificate(pem);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  if (!certificate || X509_digest(certificate.get(), EVP_sha1(), output(digest), nullptr) != 1)
    return fail("not a certificate in PEM form");
  return digest;
}

bool certificate_covers(std::string_view pem, const std::string& host) {
  const Certificate certificate = read_certificate(pem);
  return certificate && (is_address(host) ? X509_check_ip_asc(certificate.get(), host.c_str(), 0)
                                          : X509_check_host(certificate.get(), host.c_str(), 0, 0, nullptr)) == 1;
}

bool key_matches(const KeyPair& pair) {
  const Certificate certificate = read_certificate(pair.certificate);
  const Key key = read_key(pair.key);
  const bool matches = certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1;
  ERR_clear_error();
  return matches;
}

}  // namespace berth::net
