"""Which raw value means which reason. Case is ignored, and so is the dialect: gateways leak each other's values."""

from collections.abc import Mapping

from whystop.stops.vocabulary import ABNORMAL, Reason


def _by_value(**values_by_reason: str) -> dict[str, Reason]:
    return {value: Reason(reason) for reason, values in values_by_reason.items() for value in values.split()}


STOP_VALUES = _by_value(
    error="""
        error failed timeout abort aborted repetition network_error insufficient_system_resource
        reasoning_deadline_exceeded malformed_response malformed_model_output missing_thought_signature
        schema_enforcement_failed no_image max_regeneration_reached
    """,
    cancelled="cancelled user_cancel client_cancelled turn_detected steered interrupted",
    content_filter="""
        content_filter content_filtered guardrail_intervened sensitive error_toxic safety recitation language
        blocklist prohibited_content spii model_armor escalation pup_limited_disabled image_safety
        image_prohibited_content image_recitation prohibited_input_content image_prohibited_input_content
        input_text_contain_prominent_person_prohibited input_image_celebrity
        input_image_photo_realistic_child_prohibited input_text_ncii_prohibited input_other input_ip_prohibited
        unsafe_prompt_for_image_generation generated_image_safety generated_content_safety generated_audio_safety
        generated_video_safety generated_content_prohibited generated_content_blocklist generated_image_prohibited
        generated_image_celebrity generated_image_prominent_people_detected_by_rewriter
        generated_image_identifiable_people generated_image_minors output_image_ip_prohibited
    """,
    refusal="refusal response_rejected",
    malformed_call="""
        malformed_function_call unexpected_tool_call too_many_tool_calls malformed_tool_use
    """,
    context_limit="model_context_window_exceeded context_length_exceeded model_length error_limit",
    max_tokens="length max_tokens max_output_tokens incomplete budget_exceeded",
    unknown="other image_other finish_reason_unspecified max_messages generated_other",
    continuation="continuation requires_continuation server_timeout",
    pause_turn="pause_turn compaction",
    tool_use="tool_calls function_call tool_use tool_call requires_action",
    stop_sequence="stop_sequence stop_criteria_met",
    end_turn="""
        stop end_turn completed complete eos eos_token endoftext finish turn_complete_reason_unspecified
        need_more_input
    """,
)
STOP_VALUES["nan happened"] = Reason.ERROR  # SGLang's numeric fault

# Error codes that say more than "the call failed".
ERROR_CODES = _by_value(
    content_filter="""
        content_filter content_policy_violation image_content_policy_violation bio_policy
        misalignment_policy_violation content_blocked safety recitation language prohibited_content spii blocklist
        image_safety image_prohibited_content image_recitation
    """,
    malformed_call="""
        malformed_function_call malformed_tool_call unexpected_tool_call too_many_tool_calls
    """,
    context_limit="context_length_exceeded",
)


class Table:
    """The built-in values with a user's overrides. The override for "" stands for a missing value."""

    def __init__(self, overrides: Mapping[str, Reason] | None = None) -> None:
        lowered = {value.lower(): reason for value, reason in (overrides or {}).items()}
        # No override makes a failed or blocked call look normal.
        self.blocks = {value: reason for value, reason in lowered.items() if reason in ABNORMAL}
        self.error_codes = ERROR_CODES | self.blocks
        self.stop_values = STOP_VALUES | lowered


BUILT_IN = Table()
