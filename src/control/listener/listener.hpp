#pragma once

#include "control/credentials/inputs.hpp"
#include "control/listener/scale_set.hpp"
#include "github/poll_limit.hpp"
#include "plan/book/book.hpp"

namespace berth::control {

/// Keeps one pool's scale set and session, carries its offer to GitHub and brings back the news.
class Listener {
 public:
  struct Wiring {
    plan::Book* book = nullptr;
    ScaleSetKeeping keeping;
    std::string owner;
    bool restart_polls = true;
    /// Handles a message, and sets the offer before it returns.
    std::function<void(const model::JobNews&)> on_news;
    std::function<void()> on_change;
    net::OnException on_exception;
  };

  explicit Listener(Wiring wiring) : wiring_(std::move(wiring)), running_(wiring_.on_exception) {}

  /// Starts, or carries on with other credentials or wishes. The session stays.
  void aim(std::shared_ptr<github::Api> service, ScaleSetWish wish);
  void set_offer(plan::Offer offer);
  /// Stops polling, offers 0, closes the session and gives the credentials up. Not to be called from on_news or
  /// on_change.
  net::Task<> close();

  net::Task<github::Answer<int>> acquire(std::vector<std::int64_t> requests);

  [[nodiscard]] bool connected() const { return session_.has_value() && !problem_; }
  [[nodiscard]] const std::optional<Problem>& problem() const { return problem_; }
  /// What the latest poll told GitHub.
  [[nodiscard]] int advertised() const { return connected() ? advertised_ : 0; }
  /// The highest that GitHub may act on, or is about to hear.
  [[nodiscard]] int highest_offer() const;

 private:
  using Polled = github::Answer<std::optional<github::Message>>;

  net::Task<> run();
  net::Task<github::Answer<>> advance();
  net::Task<github::Answer<>> open_session();
  net::Task<github::Answer<>> refresh_session();
  /// The status follows the offers down.
  void note_lapsed_offers();
  /// The offer for the next poll. Under a cap it is no more than the status is known to have.
  net::Task<plan::Offer> announce_offer();
  [[nodiscard]] plan::Polls::End end_of(const std::optional<Polled>& result) const;
  /// Nothing if the poll was abandoned for a new offer.
  net::Task<std::optional<Polled>> poll();
  net::Task<> receive(std::optional<Polled>* result);
  net::Task<github::Answer<>> listen();
  net::Task<github::Answer<>> recover(github::Error error);
  net::Task<> withdraw_offer();

  // recall.cpp: asking for what no message has told.
  net::Task<> check_statistics();
  net::Task<> make_up_for_lost_messages();
  net::Task<std::optional<model::JobEvent::Kind>> find_untold_news();
  net::Task<> recall_available_jobs();
  [[nodiscard]] bool is_recall_due() const;
  net::Task<> recall_lost_jobs();

  [[nodiscard]] ScaleSetRecord& record() const { return *wiring_.keeping.record; }
  /// Zero while the scale set or the credentials are in doubt.
  [[nodiscard]] plan::Offer offer() const { return verified_ ? offer_ : plan::Offer(); }
  void set_problem(std::optional<Problem> problem);
  void lose_session();

  Wiring wiring_;
  std::shared_ptr<github::Api> service_;
  ScaleSetWish wish_;
  /// Counts calls of aim(), and which of them was last checked with GitHub.
  int aims_ = 0;
  int checked_aim_ = 0;
  bool verified_ = false;
  std::optional<github::Session> session_;
  bool token_just_refreshed_ = false;
  std::int64_t last_message_ = 0;
  /// A poll or an acknowledgement, since the last poll that was answered.
  bool has_call_failed_ = false;
  /// The statistics came with a message, and GitHub has not been asked since.
  bool statistics_unchecked_ = false;
  /// When the last message or session came.
  Time heard_at_;
  /// When a message last had an event of each kind.
  std::map<model::JobEvent::Kind, Time> told_at_;
  github::PollLimit poll_limit_;
  plan::Offer offer_;
  int advertised_ = 0;
  /// The offer that is being written to the status, and the highest that is sure to be there.
  int announced_ = 0;
  int on_record_ = 0;
  Time next_announcement_;
  Time restarted_at_;
  Time next_recall_;
  std::optional<Problem> problem_;
  net::Signal stirred_;
  net::Signal aimed_;
  net::Signal doubted_;
  net::Scope running_;
};

}  // namespace berth::control
