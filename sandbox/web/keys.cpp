#include "sandbox/web/keys.hpp"

#include <exception>
#include <memory>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/text.hpp"
#include "net/crypto.hpp"

namespace berth::sandbox {
namespace {

struct Free {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(EVP_MD_CTX* context) const { EVP_MD_CTX_free(context); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
};
template <class T>
using Owned = std::unique_ptr<T, Free>;

constexpr long day_seconds = 86'400;

/// All input here is the sandbox's own, so a failure is a broken invariant.
template <class T>
Owned<T> own(T* object) {
  if (object == nullptr) std::terminate();
  return Owned<T>(object);
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.begin());
}

Owned<BIO> reader(const std::string& pem) {
  return own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

Owned<EVP_PKEY> read_key(const std::string& pem) {
  return own(PEM_read_bio_PrivateKey(reader(pem).get(), nullptr, nullptr, nullptr));
}

std::string text_of(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

std::string to_pem(const Owned<EVP_PKEY>& key) {
  const auto memory = own(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey_traditional(memory.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return text_of(memory.get());
}

/// Without an authority the certificate signs itself and is one.
Identity issue(const Identity* authority, const std::string& name, const std::string& organisation) {
  const std::string key = make_ec_key();
  const auto certificate = own(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate.get()), net::random_number());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -day_seconds);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 365 * day_seconds);
  X509_set_pubkey(certificate.get(), read_key(key).get());
  X509_NAME* subject = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_UTF8, bytes_of(organisation), -1, -1, 0);
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, bytes_of(name), -1, -1, 0);

  const auto parent = authority == nullptr
                          ? nullptr
                          : own(PEM_read_bio_X509(reader(authority->certificate).get(), nullptr, nullptr, nullptr));
  X509* issuer = parent ? parent.get() : certificate.get();
  X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate.get(), nullptr, nullptr, 0);
  const auto extend = [&](int kind, const char* value) {
    X509_add_ext(certificate.get(), own(X509V3_EXT_conf_nid(nullptr, &context, kind, value)).get(), -1);
  };
  extend(NID_subject_key_identifier, "hash");
  extend(NID_basic_constraints, parent ? "critical,CA:FALSE" : "critical,CA:TRUE");
  extend(NID_key_usage, parent ? "critical,digitalSignature" : "critical,keyCertSign");
  if (parent) {
    extend(NID_authority_key_identifier, "keyid");
    extend(NID_ext_key_usage, "serverAuth,clientAuth");
    extend(NID_subject_alt_name, "IP:127.0.0.1,DNS:localhost");
  }
  X509_sign(certificate.get(), read_key(authority != nullptr ? authority->key : key).get(), EVP_sha256());

  const auto memory = own(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(memory.get(), certificate.get());
  return {.certificate = text_of(memory.get()), .key = key};
}

}  // namespace

std::string make_ec_key() {
  return to_pem(own(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")));
}

std::string make_rsa_key() {
  return to_pem(own(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048})));
}

Identity make_authority(const std::string& name) {
  return issue(nullptr, name, "berth-sandbox");
}

Identity make_identity(const Identity& authority, const std::string& name, const std::string& organisation) {
  return issue(&authority, name, organisation);
}

bool verify_rs256(const std::string& private_key, std::string_view message, std::string_view signature) {
  const auto key = read_key(private_key);
  const auto context = own(EVP_MD_CTX_new());
  const bool valid =
      EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestVerify(context.get(), bytes_of(signature), signature.size(), bytes_of(message), message.size()) == 1;
  ERR_clear_error();
  return valid;
}

std::string random_token() {
  return formatted("{:016x}{:016x}", net::random_number(), net::random_number());
}

std::string as_uuid(std::string_view digits) {
  return formatted("{}-{}-{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 4),
                   digits.substr(16, 4), digits.substr(20, 12));
}

}  // namespace berth::sandbox
